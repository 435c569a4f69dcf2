<?php namespace Shop;
use PHPUnit\Framework\Attributes\DataProvider;
class SetUpClassTest extends \PHPUnit\Framework\TestCase {
static function setUpBeforeClass(): void { throw new \RuntimeException("up"); }
function testHidden() { $this->assertTrue(true); }
}
