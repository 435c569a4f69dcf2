<?php
// Runs ahead of PHPUnit once a test file has failed to load. It lists the files that PHP had loaded
// when it stopped, and marks those known to be broken as included, so that PHPUnit passes over them.

namespace GitTbase;

// A stream with no content that claims to be the file which it names.
final class Blank
{
    public $context;

    public function stream_open($path, $mode, $options, &$openedPath)
    {
        $openedPath = substr($path, strlen('tbase://'));
        return true;
    }

    public function stream_read($count) { return ''; }
    public function stream_eof() { return true; }
    public function stream_stat() { return []; }
    public function stream_set_option($option, $first, $second) { return false; }
}

(function () {
    $report = getenv('TBASE_REPORT');
    if (!$report || !preg_match('/phpunit|^pest$/', basename($_SERVER['argv'][0] ?? ''))) {
        return;
    }
    // Tests may start PHP too.
    putenv('TBASE_REPORT');

    stream_wrapper_register('tbase', Blank::class);
    foreach (array_filter(explode("\n", (string) getenv('TBASE_UNLOADABLE'))) as $file) {
        include_once "tbase://$file";
    }
    register_shutdown_function(function () use ($report) {
        file_put_contents($report, implode("\n", get_included_files()));
    });
})();
