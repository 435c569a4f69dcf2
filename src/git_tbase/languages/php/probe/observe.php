<?php
// Runs ahead of every PHP script of a traced or guarded run. It observes PHPUnit, and the processes in which
// PHPUnit isolates a test. Any PHP must be able to parse this file, since a test may start an older one.

namespace GitTbase;

call_user_func(function () {
    $settings = json_decode((string) getenv('TBASE_WATCH'));
    if (!$settings || PHP_SAPI !== 'cli' || PHP_VERSION_ID < 80000 || empty($_SERVER['argv'])) {
        return;
    }
    $log = getenv('TBASE_TEAMCITY_LOG');
    $isPhpunit = preg_grep('~(^|/resource=)' . preg_quote($log, '~') . '$~', $_SERVER['argv']);
    // PHPUnit pipes the script of an isolated test to PHP, or writes it to a temporary file.
    if (!$isPhpunit && !preg_match('~^Standard input code$|/phpunit_\w+$~', $_SERVER['argv'][0])) {
        return;
    }
    foreach (array('Acts', 'Coverage', 'FileWrapper', 'Rewriter', 'Scopes', 'State', 'Tracer', 'Watcher') as $class) {
        require_once __DIR__ . "/$class.php";
    }
    $scopes = FileWrapper::$scopes = $isPhpunit ? new Scopes($log) : null;
    Acts::findWatched();
    Rewriter::cacheIn($settings->cache);
    Watcher::start($settings, $scopes);
    if ($folder = getenv('TBASE_TRACES')) {
        Tracer::start($folder, $scopes);
    }
    FileWrapper::register();
});
