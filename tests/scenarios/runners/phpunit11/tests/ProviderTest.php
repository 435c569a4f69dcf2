<?php namespace Shop;
use PHPUnit\Framework\Attributes\DataProvider;
class ProviderTest extends \PHPUnit\Framework\TestCase {
static function rows() { throw new \RuntimeException("no rows"); }
#[DataProvider("rows")] function testRows($n) {}
function testFine() { $this->assertTrue(true); }
}
