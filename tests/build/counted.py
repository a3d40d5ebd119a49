"""Runs a module's unittest cases and ends with the line that `./dev test` adds up."""

import sys
import unittest


def main():
    result = unittest.main(argv=sys.argv[:1], exit=False).result
    failed = len({getattr(test, "test_case", test) for test, _ in result.failures + result.errors})
    skipped = len(result.skipped)
    print(f"{result.testsRun - failed - skipped} passed, {failed} failed, {skipped} skipped")
    sys.exit(0 if result.wasSuccessful() else 1)
