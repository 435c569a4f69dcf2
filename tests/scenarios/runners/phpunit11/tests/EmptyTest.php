<?php namespace Shop;
use PHPUnit\Framework\Attributes\DataProvider;
class EmptyTest extends \PHPUnit\Framework\TestCase {

}
