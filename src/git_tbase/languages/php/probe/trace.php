<?php
// Runs ahead of every PHP script of a traced run. It traces PHPUnit, and the processes in which PHPUnit
// isolates a test. Any PHP must be able to parse this file, since a test may start an older one.

namespace GitTbase;

call_user_func(function () {
    $folder = getenv('TBASE_TRACES');
    if (!$folder || PHP_SAPI !== 'cli' || PHP_VERSION_ID < 80000 || empty($_SERVER['argv'])) {
        return;
    }
    $log = getenv('TBASE_TEAMCITY_LOG');
    $isPhpunit = in_array("--log-teamcity=$log", $_SERVER['argv'], true);
    // PHPUnit pipes the script of an isolated test to PHP, or writes it to a temporary file.
    $mayBeIsolated = preg_match('~^Standard input code$|/phpunit_\w+$~', $_SERVER['argv'][0]);
    if ($isPhpunit || $mayBeIsolated) {
        foreach (array('Coverage', 'FileWrapper', 'Scopes', 'State', 'Tracer') as $class) {
            require_once __DIR__ . "/$class.php";
        }
        Tracer::start($folder, $isPhpunit ? new Scopes($log) : null);
    }
});
