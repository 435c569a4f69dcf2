<?php namespace Shop;
use PHPUnit\Framework\Attributes\DataProvider;
class SetUpTest extends \PHPUnit\Framework\TestCase {
function setUp(): void { if ($this->name() == "testSkips") $this->markTestSkipped("later"); if ($this->name() != "testFine") throw new \RuntimeException("no " . $this->name()); }
function testFirst() {}
function testSecond() {}
static function rows() { return ["a (b)" => [1]]; }
#[DataProvider("rows")] function testRows($n) {}
function testSkips() {}
function testFine() { $this->assertTrue(true); }
}
