<?php namespace Shop;
use PHPUnit\Framework\Attributes\DataProvider;
class SkipClassTest extends \PHPUnit\Framework\TestCase {
static function setUpBeforeClass(): void { self::markTestSkipped("no db"); }
function testHidden() { $this->assertTrue(true); }
}
