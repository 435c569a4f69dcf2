<?php
// Runs ahead of Pest, and tells what PHPUnit's logs cannot: Pest makes each file into a class with `eval`, and
// prints no lists of issues. pest_run.py reads the files that this writes beside the TeamCity log.

namespace GitTbase;

use PHPUnit\Framework\TestCase;
use PHPUnit\TestRunner\TestResult\Facade;

/** A filter on the TeamCity log, which puts each test file in the place of Pest's evaluated code. */
final class PestLog extends \php_user_filter
{
    /** Label => the method of PHPUnit's result that lists such issues. */
    private const ISSUES = [
        'warning' => 'warnings', 'PHP warning' => 'phpWarnings',
        'notice' => 'notices', 'PHP notice' => 'phpNotices',
        'deprecation' => 'deprecations', 'PHP deprecation' => 'phpDeprecations',
        'skipped test' => 'testSkippedEvents', 'incomplete test' => 'testMarkedIncompleteEvents',
        'PHPUnit warning' => 'testTriggeredPhpunitWarningEvents',
        'PHPUnit deprecation' => 'testTriggeredPhpunitDeprecationEvents',
        'PHPUnit test runner warning' => 'testRunnerTriggeredWarningEvents',
    ];
    private const ESCAPES = ['|' => '||', "'" => "|'", '[' => '|[', ']' => '|]'];

    public static string $folder;
    private static bool $hasEnded = false;
    /** Class => its file, once all tests are loaded. */
    private ?array $files = null;
    private string $unfinishedLine = '';

    public function filter($in, $out, &$consumed, $closing): int
    {
        $this->listTests();
        while ($bucket = stream_bucket_make_writeable($in)) {
            $consumed += $bucket->datalen;
            $this->unfinishedLine .= $bucket->data;
            if (str_ends_with($this->unfinishedLine, "]\n")) {
                $bucket->data = preg_replace_callback(
                    "~(locationHint='php_qn://).*? : eval\\(\\)\\|'d code(::\\\\([^:']+))~",
                    fn ($match) => isset($this->files[$match[3]])
                        ? $match[1] . strtr($this->files[$match[3]], self::ESCAPES) . $match[2]
                        : $match[0],
                    $this->unfinishedLine
                );
                $this->unfinishedLine = '';
                stream_bucket_append($out, $bucket);
            }
        }
        return PSFS_PASS_ON;
    }

    /** Write each class's file and descriptions. The log is first written, or closed, after all have loaded. */
    private function listTests(): void
    {
        if ($this->files !== null || self::$hasEnded) {
            return;
        }
        $this->files = $descriptions = [];
        foreach (array_filter(get_declared_classes(), fn ($name) => is_subclass_of($name, TestCase::class)) as $name) {
            $class = new \ReflectionClass($name);
            if ($class->hasProperty('__filename')) {
                $file = $this->files[$name] = $class->getStaticPropertyValue('__filename');
                foreach (\Pest\TestSuite::getInstance()->tests->get($file)->methods as $method) {
                    $descriptions[$name][\Pest\Support\Str::evaluable($method->description)] = $method->description;
                }
            } elseif (!$class->isAbstract() && !str_starts_with($name, 'Pest\\')) {
                $this->files[$name] = $class->getFileName();
            }
        }
        $only = \Pest\Plugins\Only::isEnabled();
        self::write('pest-tests', ['files' => $this->files, 'descriptions' => $descriptions, 'only' => $only]);
    }

    /** Write the fatal error, if there was one, and the issues that PHPUnit counts. */
    public static function atExit(): void
    {
        self::$hasEnded = true;
        $error = error_get_last();
        $isFatal = ($error['type'] ?? 0) & (E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR);
        $fatal = $isFatal ? "{$error['message']} in {$error['file']} on line {$error['line']}" : '';
        $hasRun = !$isFatal && is_file(self::$folder . '/pest-tests');
        self::write('pest-ending', ['fatal' => $fatal, 'issues' => $hasRun ? [...self::issues()] : []]);
    }

    private static function issues(): \Generator
    {
        $result = Facade::result();
        foreach (self::ISSUES as $label => $method) {
            foreach ($result->$method() as $group) {
                foreach (is_array($group) ? $group : [$group] as $one) {
                    if (method_exists($one, 'description')) {
                        yield [$label, "{$one->file()}:{$one->line()}", $one->description()];
                    } else {
                        $text = method_exists($one, 'throwable') ? $one->throwable()->message() : $one->message();
                        $test = method_exists($one, 'test') ? $one->test() : null;
                        yield [$label, $test?->isTestMethod() ? $test->nameWithClass() : '', $text];
                    }
                }
            }
        }
    }

    private static function write(string $name, array $facts): void
    {
        file_put_contents(self::$folder . "/$name", json_encode($facts, JSON_INVALID_UTF8_SUBSTITUTE));
    }
}

(function () {
    foreach (preg_grep('~^php://filter/write=tbase\.pest/~', $_SERVER['argv'] ?? []) as $argument) {
        PestLog::$folder = dirname(explode('/resource=', $argument, 2)[1]);
        stream_filter_register('tbase.pest', PestLog::class);
        // A wrapper such as `artisan test` has the same arguments, but is not Pest.
        register_shutdown_function(fn () => class_exists('Pest\Kernel', false) && PestLog::atExit());
    }
})();
