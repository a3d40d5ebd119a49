"""Random graphs of views, concatenations and layers, whose values share memory in many ways."""

import math
import os
import random
import unittest

import numpy as np
import oracle
from making import FOLDER, OPKILN, QUICK, ModelBuilder, run
from numpy.testing import assert_allclose
from opkiln.network.runner import CompiledModel

SEED = int(os.environ.get("OPKILN_SEED", "1"))
MOST_ELEMENTS = 20_000


class RandomGraph:
    """Every value has four axes. A step takes a value with its dims, and gives the like."""

    def __init__(self, name):
        self.d, self.dice = ModelBuilder(), random.Random(f"{SEED} {name}")
        self.dims = [self.dice.choice([1, 1, 2]), 16, 6, 5]
        self.values = [(self.d.input("x", self.dims), self.dims)]

    def partner(self, dims, axis=None):
        """A value with the same dims, except along one axis."""

        def fits(other):
            return all(
                a == b or i == axis for i, (a, b) in enumerate(zip(dims, other, strict=True))
            )

        return self.dice.choice([each for each in self.values if fits(each[1])])

    def axis(self):
        return self.dice.choice([0, 1, 1, 1, 1, 2, 3])

    def convolve(self, x, dims):
        outputs, side = self.dice.choice([3, 8, 16, 32]), self.dice.choice([1, 1, 3])
        return self.d.conv(x, dims[1], outputs, side), [dims[0], outputs, *dims[2:]]

    def filter_channels(self, x, dims):
        return self.d.conv(x, dims[1], dims[1], 3, group=dims[1]), dims

    def pool(self, x, dims):
        return self.d.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4), dims

    def combine(self, x, dims):
        return self.dice.choice([self.d.Add, self.d.Sub])(x, self.partner(dims)[0]), dims

    def gate(self, x, dims):
        return self.d.Mul(x, self.d.Sigmoid(self.d.ReduceMean(x, [self.axis()]))), dims

    def divide(self, x, dims):
        return self.d.Div(self.d.Tanh(x), 1 + self.d.noise(dims[1], 1, 1) ** 2), dims

    def soften(self, x, dims):
        return self.d.Softmax(x, axis=self.axis()), dims

    def cut(self, x, dims):
        axis = self.axis()
        first = self.dice.choice([0, 1, 4, 8, 16, dims[axis] // 2]) % dims[axis]
        chosen = range(first, dims[axis])[: self.dice.choice([4, 8, 16, 99])]
        chosen = chosen[:: self.dice.choice([1] * 6 + [2, -1])]
        end = chosen.stop if chosen.stop >= 0 else -999
        part = self.d.Slice(x, [chosen.start], [end], [axis], [chosen.step])
        return part, [*dims[:axis], len(chosen), *dims[axis + 1 :]]

    def join(self, x, dims):
        axis = self.axis()
        parts = [(x, dims), *(self.partner(dims, axis) for _ in range(self.dice.choice([1, 2])))]
        self.dice.shuffle(parts)
        whole = [*dims[:axis], sum(each[1][axis] for each in parts), *dims[axis + 1 :]]
        return self.d.Concat(*(each[0] for each in parts), axis=axis), whole

    def transpose(self, x, dims):
        order = self.dice.choice([[0, 2, 3, 1], [0, 3, 1, 2], [0, 1, 3, 2], [0, 2, 1, 3]])
        return self.d.Transpose(x, perm=order), [dims[axis] for axis in order]

    def reshape(self, x, dims):
        n, c, h, w = dims
        new = self.dice.choice([[n, c, w, h], [n, c, 1, h * w], [n, h, c, w], [1, n * c, h, w]])
        return self.d.Reshape(x, new), new

    def pad(self, x, dims):
        sides = [0, *(self.dice.choice([0, 0, 1]) for _ in range(3))]
        return self.d.Pad(x, sides * 2), [a + 2 * b for a, b in zip(dims, sides, strict=True)]

    def save(self, name, nodes):
        steps = [self.convolve, self.cut, self.join] * 3 + [self.combine, self.transpose] * 2
        steps += [self.filter_channels, self.pool, self.gate, self.divide, self.soften]
        steps += [self.reshape, self.pad]
        unread = {}
        while len(self.values) <= nodes:
            given = self.dice.choice(self.values[-4:] * 3 + self.values[:1])
            made = self.dice.choice(steps)(*given)
            if math.prod(made[1]) <= MOST_ELEMENTS:
                self.values.append(made)
                unread[made[0]] = None
                if self.dice.random() < 0.9:
                    unread.pop(given[0], None)
        return self.d.save(name, *unread)


class Graphs(unittest.TestCase):
    def test_each_layout(self):
        for layout in ("nchw88", "nhwc"):
            graph = RandomGraph(layout)
            file, x = graph.save(f"graph_{layout}", 90), graph.d.noise(*graph.dims)
            run(*OPKILN, "compile", file, "-o", file.stem, "--layout", layout, *QUICK)
            session = oracle.session(file, optimised=False)
            results = CompiledModel(FOLDER / file.stem)(x), session.run(None, {"x": x})
            for port, ours, right in zip(session.get_outputs(), *results, strict=True):
                with self.subTest(layout=layout, output=port.name):
                    assert_allclose(ours, right, rtol=0, atol=2e-5 * max(np.abs(right).max(), 1))
