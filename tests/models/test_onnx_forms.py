"""Single nodes in seeded forms against ONNX Runtime. OPKILN_SEED draws other forms."""

import os
import unittest
from dataclasses import replace

from forms import all_forms
from making import QUICK
from merging import wrong_ones

BEST_SET = os.environ.get("OPKILN_ISAS", "portable").split(",")[0]


class Forms(unittest.TestCase):
    maxDiff = None

    def test_they_have_the_results_of_onnx_runtime(self):
        forms = enumerate(all_forms(int(os.environ.get("OPKILN_SEED", "1"))))
        cases = [replace(case, name=f"{number} {case.name}") for number, case in forms]
        options = [BEST_SET if each == "portable" else each for each in QUICK]
        self.assertEqual(wrong_ones(cases, "forms", options), {})
