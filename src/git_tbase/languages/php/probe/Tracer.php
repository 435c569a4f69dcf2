<?php

namespace GitTbase;

/** Writes down what one process does, scope by scope. tracing/scopes.py reads that, and has the format. */
final class Tracer
{
    // PHPUnit looks through the test folders and tries each file, and Pest's printer quotes the source of a
    // failure. That is no use of them by a test.
    private const SEARCHING = '~/(php-file-iterator|FileIterator|nunomaduro/collision|filp/whoops)/'
        . '|/(Util/File|TestSuite)Loader\.php$~';

    public static ?self $instance = null;
    /** Destructors that run at exit are traced up to this object's. */
    private static object $last;

    private Coverage $coverage;
    private State $state;
    private string $root;
    private string $vendor;
    private int $pid;
    private string $output;
    private array $scope = Scopes::RUN;
    /** The current scope's lines so far, as keys. */
    private array $lines = [];
    private int $childActivity;
    private bool $isWriting = false;
    private bool $isFinished = false;

    /** `$scopes` is null in the process of an isolated test, all of whose work is that test's. */
    private function __construct(private string $folder, private ?Scopes $scopes)
    {
        $this->root = getenv('TBASE_ROOT') . '/';
        $this->vendor = getenv('TBASE_VENDOR') . '/';
        $this->pid = getmypid();
        $this->output = "$folder/" . ($scopes ? 'run-' : 'isolated-') . hrtime(true);
        $this->childActivity = getrusage(1)['ru_minflt'];
        $this->coverage = new Coverage();
        $this->state = new State([$this, 'isProjects']);
    }

    public static function start(string $folder, ?Scopes $scopes): void
    {
        $tracer = self::$instance = new self($folder, $scopes);
        $tracer->safely([$tracer->coverage, 'start']);
        // Composer's autoloader goes before this one. With a map of classes it looks for no file.
        spl_autoload_register(fn ($class) => $tracer->note('asked', strtolower(basename(strtr($class, '\\', '/')))));
        register_shutdown_function(function () use ($tracer) {
            // One that is registered during the shutdown runs after all the others, unless one of them exits.
            register_shutdown_function(fn () => $tracer->finish());
            // At exit PHP destroys objects in the order of their handles, and gives new ones the highest.
            self::$last = self::onDestruction(fn () => self::$last = self::onDestruction(fn () => $tracer->end()));
        });
    }

    public function isProjects(string $path): bool
    {
        return str_starts_with($path, $this->root) && !str_starts_with($path, $this->vendor);
    }

    /** Note the use of a path. `$how` is loaded, read, sought, listed or wrote. */
    public function access(string $how, string $path): void
    {
        if ($this->isWriting || str_contains($path, "\0")) {
            return;
        }
        $path = str_starts_with($path, 'file://') ? substr($path, 7) : $path;
        $path = realpath($path) ?: (str_starts_with($path, '/') ? $path : getcwd() . "/$path");
        $this->scopes?->accessing($path, $how === 'loaded');
        $this->followScope();
        $caller = $how === 'loaded' ? '' : FileWrapper::caller();
        if ($this->isProjects($caller) || !preg_match(self::SEARCHING, $caller)) {
            $this->note($how, $path);
        }
    }

    /** Follow the tests, after an event in PHPUnit's log. */
    public function logged(): void
    {
        $this->noteChildren();
        $this->followScope();
    }

    private function followScope(): void
    {
        if ($this->scopes && $this->scopes->current !== $this->scope) {
            $this->write();
            $this->scope = $this->scopes->current;
        }
    }

    private function finish(): void
    {
        if (!$this->scopes && !function_exists('__phpunit_run_isolated_test')) {
            return;
        }
        $this->write("finished\n");
        $this->scope = Scopes::RUN;
        $this->isFinished = true;
    }

    /** Write the rest and stop. PHP closes open files after pcov has freed its memory, and that runs our wrapper. */
    private function end(): void
    {
        if ($this->isFinished) {
            $this->write();
        }
        $this->safely([$this->coverage, 'end']);
    }

    private static function onDestruction(\Closure $action): object
    {
        return new class ($action) {
            public function __construct(private \Closure $action)
            {
            }

            public function __destruct()
            {
                ($this->action)();
            }
        };
    }

    /** Add to the output all that the current scope has done since the last call. */
    private function write(string $ending = ''): void
    {
        if (getmypid() !== $this->pid) {
            return; // A test has forked.
        }
        $this->safely(function () {
            $ran = $this->coverage->stop([$this, 'isProjects']);
            foreach ($this->scopes ? $this->state->changes() : [] as $change) {
                $this->note(...$change);
            }
            foreach ($ran as $file => $lines) {
                if (!$this->state->isTestTool($file)) {
                    $this->note('ran', $file, implode('-', $lines));
                }
            }
            $this->noteChildren();
            if (get_resources('process')) {
                $this->note('unseen', 'a child process');
            }
            if (!FileWrapper::isInUse()) {
                $this->note('unseen', 'a stream wrapper for files');
            }
            $this->coverage->start();
        });
        $heading = $this->scopes ? self::line('scope', ...$this->scope) : '';
        $text = $heading . implode(array_keys($this->lines)) . $ending;
        $this->lines = [];
        $this->safely(fn () => file_put_contents($this->output, $text, FILE_APPEND));
    }

    /** Take over the trace of an isolated test. Any other process that has ended did things unseen. */
    private function noteChildren(): void
    {
        // No process runs without page faults, and those of ended children are added up here.
        $activity = getrusage(1)['ru_minflt'];
        if ($activity === $this->childActivity) {
            return;
        }
        $this->childActivity = $activity;
        $this->safely(function () {
            $names = $this->scopes ? preg_grep('/^isolated-/', scandir($this->folder)) : [];
            $isTraced = false;
            foreach ($names as $name) {
                $lines = array_flip(file("$this->folder/$name"));
                unlink("$this->folder/$name");
                $isTraced = isset($lines["finished\n"]);
                unset($lines["finished\n"]);
                $this->lines += $lines;
            }
            if (!$isTraced) {
                $this->note('unseen', 'a child process');
            }
        });
    }

    /** Do the tracer's own work. Neither its files nor its errors reach the tests. */
    private function safely(callable $work): void
    {
        [$wasWriting, $this->isWriting] = [$this->isWriting, true];
        set_error_handler(fn () => true);
        try {
            $work();
        } catch (\Throwable $error) {
            $this->note('fault', $error->getMessage());
        } finally {
            restore_error_handler();
            $this->isWriting = $wasWriting;
        }
    }

    private function note(string ...$words): void
    {
        $this->lines[self::line(...$words)] = true;
    }

    private static function line(string ...$words): string
    {
        return implode(' ', array_map('rawurlencode', $words)) . "\n";
    }
}
