<phpunit failOnWarning="true" failOnDeprecation="true"><testsuites><testsuite name="all"><directory>tests</directory></testsuite></testsuites></phpunit>
