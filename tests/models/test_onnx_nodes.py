"""ONNX's own node cases: each is either right or, as listed, refused."""

import fnmatch
import re
import tomllib
import unittest
from collections import Counter
from pathlib import Path

import node_table
from making import QUICK, ROOT
from merging import refusal_of, wrong_ones
from node_cases import node_cases, unexpanded

EXCLUSIONS = tomllib.loads(Path(__file__).with_name("node_exclusions.toml").read_text("utf-8"))
PATTERNS = [(x, reason) for reason, group in EXCLUSIONS.items() for x in group["cases"].split()]


def matches(name, patterns):
    names = (name, unexpanded(name))
    return any(fnmatch.fnmatchcase(x, pattern) for x in names for pattern in patterns.split())


def exclusion_of(name):
    """The first pattern to match, and its reason."""
    for pattern, reason in PATTERNS:
        if matches(name, pattern) and not matches(name, EXCLUSIONS[reason].get("but", "")):
            return pattern, reason
    return None


class NodeCases(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cases = [(case, exclusion_of(case.name)) for case in node_cases()]
        cls.included = [case for case, exclusion in cases if not exclusion]
        cls.excluded = [(case, *exclusion) for case, exclusion in cases if exclusion]

    def test_the_included_are_right(self):
        refused = {x.name: message for x in self.included if (message := refusal_of(x))}
        self.assertEqual(refused, {})
        wrong = wrong_ones(self.included, "nodes", QUICK)
        print(f"\n{len(self.included) - len(wrong)} node cases right, {len(wrong)} wrong")
        self.assertEqual(wrong, {})
        self.assertGreaterEqual(len(self.included), 700)

    def test_the_excluded_are_refused_for_their_reason(self):
        others = {}
        for case, _, reason in self.excluded:
            message = refusal_of(case) or "it is not refused"
            if not re.search(EXCLUSIONS[reason]["message"], message):
                others[case.name] = f"not {reason}: {message}"
        self.assertEqual(others, {})
        print()
        for reason, count in Counter(reason for *_, reason in self.excluded).most_common():
            print(f"{count} node cases refused for {reason}")

    def test_each_pattern_excludes_a_case(self):
        self.assertEqual(set(PATTERNS) - {(x, reason) for _, x, reason in self.excluded}, set())


class Manual(unittest.TestCase):
    def test_the_table_of_nodes_is_current(self):
        self.assertEqual((ROOT / "docs/onnx-nodes.md").read_text("utf-8"), node_table.page())
