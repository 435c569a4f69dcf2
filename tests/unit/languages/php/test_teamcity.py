from git_tbase.languages.php.teamcity import parse

# As PHPUnit 11 writes it.
INHERITED = r"""
##teamcity[testSuiteStarted name='CartTest' locationHint='php_qn://CartTest.php::\CartTest']
##teamcity[testSuiteStarted name='testRows' locationHint='php_qn://Base.php::\CartTest::testRows']
##teamcity[testStarted name='testRows with data set #0' locationHint='php_qn://Base.php::\CartTest::testRows']
##teamcity[testFinished name='testRows with data set #0' duration='1']
"""


def test_inherited_data_sets_belong_to_the_file_of_the_class_that_ran():
    assert [case.path for case in parse(INHERITED, {}).cases] == ["CartTest.php"]
