<?php

namespace GitTbase;

/**
 * Finds what outlives a test class and has changed: static properties and variables, globals, constants
 * and the settings of the process. Each such place comes with a word that any code which reads it contains.
 */
final class State
{
    // What these keep between tests is about tests and mocks, and holds no result of the project's code.
    private const TEST_TOOLS = '/^(GitTbase|PHPUnit\w*|SebastianBergmann|Composer\\\\Autoload|Mockery|Hamcrest'
        . '|Prophecy|DeepCopy|Doctrine\\\\Instantiator|DG\\\\BypassFinals)\b|^(Composer(Autoloader|Static)Init)'
        // Pest's list of tests and its printer. Its expectations and plug-ins may well hold results.
        . '|^Pest\\\\(TestSuite|Repositories|Factories|PendingCalls|Concerns\\\\Testable|Configuration|Collision)\b'
        . '|^(Pest\\\\(Support\\\\(Container|View)|Plugin\\\\Loader)|NunoMaduro\\\\Collision|Termwind)\b/';
    /** A larger value is not compared. */
    private const MOST_VALUES = 2000;
    /** PHP's own classes whose objects never change, or show all their content when cast to an array. */
    private const PLAIN_CLASSES = '/^(stdClass|Array(Object|Iterator)|Date.*|Reflection.*|.*Exception|.*Error)$/';

    /** Name => [word, the only files that can read it, a function that gives its value, its first value]. */
    private array $places = [];
    /** Name => a digest of the value; null if that cannot be compared. */
    private array $digests = [];
    private array $classes = [];
    private array $toolFiles = [];
    private int $functionCount = 0;
    private array $constants = [];
    private array $visited;
    private int $valuesLeft;

    public function __construct(private $isProjects)
    {
    }

    public function isTestTool(string $file): bool
    {
        return isset($this->toolFiles[$file]);
    }

    /** Yield [`changed` or `open`, name, word, ...files] for each place. Anyone may have changed an open one. */
    public function changes(): \Generator
    {
        // Reading a static evaluates the constants in its declaration. If they need a class that is not
        // loaded, nobody has used it yet, and the tracer must not load that class.
        $refuse = fn () => throw new \LogicException();
        spl_autoload_register($refuse, true, true);
        try {
            $this->findPlaces();
            $changes = array_map([$this, 'compare'], array_keys($this->places));
        } finally {
            spl_autoload_unregister($refuse);
        }
        yield from array_filter($changes);

        $constants = get_defined_constants();
        foreach (array_keys(array_diff_key($constants, $this->constants ?: $constants)) as $name) {
            yield ['changed', $name, preg_replace('/.*\\\\/', '', $name)];
        }
        $this->constants = $constants;
    }

    private function compare(string $name): ?array
    {
        [$word, $files, $current, $first] = $this->places[$name];
        $isKnown = array_key_exists($name, $this->digests);
        if ($isKnown && $this->digests[$name] === null) {
            return ['open', $name, $word, ...$files];
        }
        try {
            $value = $current();
            $digest = $first && $value === $first() ? '' : $this->digest($value);
        } catch (\LogicException | \Error) {
            return null;
        }
        $before = $this->digests[$name] ?? '';
        $this->digests[$name] = $digest;
        if ($digest === null || !($isKnown || $first)) {
            return ['open', $name, $word, ...$files];
        }
        return $digest === $before ? null : ['changed', $name, $word, ...$files];
    }

    private function findPlaces(): void
    {
        $this->places += [
            'a global variable' => ['global', [], fn () => self::globals(), null],
            '$_SERVER' => ['_SERVER', [], fn () => $_SERVER, null],
            '$_ENV' => ['_ENV', [], fn () => $_ENV, null],
            '$_GET' => ['_GET', [], fn () => $_GET, null],
            '$_POST' => ['_POST', [], fn () => $_POST, null],
            '$_COOKIE' => ['_COOKIE', [], fn () => $_COOKIE, null],
            '$_FILES' => ['_FILES', [], fn () => $_FILES, null],
            '$_REQUEST' => ['_REQUEST', [], fn () => $_REQUEST, null],
            '$_SESSION' => ['_SESSION', [], fn () => $_SESSION ?? null, null],
            'the environment' => ['getenv', [], fn () => getenv(), null],
            "PHP's settings" => ['', [], fn () => self::settings(), null],
        ];
        $classes = array_flip([...get_declared_classes(), ...get_declared_traits()]);
        foreach (array_keys(array_diff_key($classes, $this->classes)) as $name) {
            $this->addClass(new \ReflectionClass($name));
        }
        $this->classes = $classes;
        $functions = get_defined_functions()['user'];
        foreach (array_slice($functions, $this->functionCount) as $name) {
            $this->addFunction($name, new \ReflectionFunction($name));
        }
        $this->functionCount = count($functions);
    }

    private function addClass(\ReflectionClass $class): void
    {
        $file = $class->getFileName();
        if (!$file || $this->belongsToTool($class)) {
            return;
        }
        foreach ($class->getProperties(\ReflectionProperty::IS_STATIC) as $property) {
            if ($property->class === $class->name) {
                if (PHP_VERSION_ID < 80100) {
                    $property->setAccessible(true);
                }
                $this->places["$class->name::\$$property->name"] = [
                    "::\$$property->name",
                    $property->isPrivate() && !$class->getTraitNames() ? [$file] : [],
                    fn () => $property->isInitialized() ? $property->getValue() : null,
                    fn () => $property->hasDefaultValue() ? $property->getDefaultValue() : null,
                ];
            }
        }
        foreach ($class->getMethods() as $method) {
            if ($method->class === $class->name) {
                $this->addFunction("$class->name::$method->name", $method);
            }
        }
    }

    private function belongsToTool(\ReflectionClass $class): bool
    {
        $file = $class->getFileName();
        if (preg_match(self::TEST_TOOLS, $class->name) && !($this->isProjects)($file)) {
            $this->toolFiles[$file] = true;
        }
        // A mock is evaluated code, whose file is named after the tool's.
        return $this->isTestTool(preg_replace('/\(\d+\) : eval\(\).*/', '', $file));
    }

    private function addFunction(string $name, \ReflectionFunctionAbstract $function): void
    {
        try {
            $hasStatics = (bool) $function->getStaticVariables();
        } catch (\LogicException | \Error) {
            $hasStatics = true;
        }
        if ($hasStatics) {
            $current = fn () => $function->getStaticVariables();
            $this->places["a static variable of $name"] = ['static$', [$function->getFileName()], $current, null];
        }
    }

    private static function globals(): array
    {
        $names = preg_grep('/^(_[A-Z]+|GLOBALS)$/', array_keys($GLOBALS), PREG_GREP_INVERT);
        return array_map(fn ($name) => [$name, $GLOBALS[$name]], $names);
    }

    private static function settings(): array
    {
        $settings = ini_get_all(null, false);
        unset($settings['error_reporting'], $settings['error_log']); // PHPUnit sets these around each test.
        return [$settings, date_default_timezone_get(), setlocale(LC_ALL, '0'), getcwd(), umask()];
    }

    /** Return a digest of all that `$value` holds, without calling any code; null if that cannot be done. */
    private function digest($value): ?string
    {
        [$this->visited, $this->valuesLeft] = [[], self::MOST_VALUES];
        try {
            return md5($this->describe($value));
        } catch (\OverflowException) {
            return null;
        }
    }

    private function describe($value): string
    {
        if (--$this->valuesLeft < 0 || is_resource($value)) {
            throw new \OverflowException();
        }
        if (is_object($value)) {
            $id = spl_object_id($value);
            $isNew = !isset($this->visited[$id]);
            $this->visited[$id] = true;
            return get_class($value) . "#$id" . ($isNew ? $this->describe(self::contentOf($value)) : '');
        }
        if (!is_array($value)) {
            return serialize($value);
        }
        $text = '';
        foreach ($value as $key => $item) {
            $text .= "$key=" . $this->describe($item);
        }
        return "[$text]";
    }

    private static function contentOf(object $object): array
    {
        if ($object instanceof \Closure) {
            $function = new \ReflectionFunction($object);
            return [$function->getStartLine(), $function->getClosureThis(), $function->getStaticVariables()];
        }
        foreach ([get_class($object), ...array_values(class_parents($object))] as $name) {
            // A connection or a queue keeps its content out of sight.
            if ((new \ReflectionClass($name))->isInternal() && !preg_match(self::PLAIN_CLASSES, $name)) {
                throw new \OverflowException();
            }
        }
        return [(array) $object, get_mangled_object_vars($object)];
    }
}
