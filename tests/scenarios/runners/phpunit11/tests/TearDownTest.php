<?php namespace Shop;
use PHPUnit\Framework\Attributes\DataProvider;
class TearDownTest extends \PHPUnit\Framework\TestCase {
static function tearDownAfterClass(): void { throw new \RuntimeException("down"); }
function testFine() { $this->assertTrue(true); }
}
