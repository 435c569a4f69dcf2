<?php namespace Shop;
use PHPUnit\Framework\Attributes\DataProvider;
class IssueTest extends \PHPUnit\Framework\TestCase {
function testOld() { $this->assertSame(1, 2); }
function testWarns() { $none = []; $this->assertNull($none["key"]); }
function testSuppressed() { $none = []; $this->assertNull(@$none["other"]); }
function testNotice() { trigger_error("note"); $this->assertTrue(true); }
function testRisky() {}
function testIncomplete() { $this->markTestIncomplete("todo"); }
static function rows() { return ["a (b)" => [1], [2]]; }
#[DataProvider("rows")] function testDeprecated($n) { trigger_error("use another", E_USER_DEPRECATED); $this->assertTrue(true); }
}
