"""Einsum, as products of matrices."""

import functools
import math

import numpy as np

from ....refusal import Refusal, quoted
from ...ir.graph import Value
from ...ops import layers
from .node import OnnxNode, translates


def einsum_labels(at: OnnxNode) -> tuple[list[list[str]], list[str]]:
    """Of each input and of the output. Those of an ellipsis are numbers that count from its end."""
    left, arrow, right = "".join(at.get("equation").split()).replace("...", ".").partition("->")
    terms = list(zip(left.split(","), at.values, strict=True))
    counts = [x.rank - len(term) + 1 if "." in term else 0 for term, x in terms]

    def spelt(term: str, count: int) -> list[str]:
        return [y for x in term for y in (map(str, range(count, 0, -1)) if x == "." else x)]

    inputs = [spelt(term, count) for (term, _), count in zip(terms, counts, strict=True)]
    if [len(each) for each in inputs] != [x.rank for x in at.values]:
        raise Refusal(f"the equation {quoted(at.get('equation'))} does not fit its inputs")
    single = sorted(x for x in set(left) - set(".,") if left.count(x) == 1)
    return inputs, spelt(right if arrow else "." + "".join(single), max(counts))


Labelled = tuple[Value, list[str]]


@translates("Einsum")
def einsum(at: OnnxNode) -> Value:
    to, (inputs, output) = at.to, einsum_labels(at)

    def arranged(term: Labelled, order: list[str]) -> Value:
        """Sums over the labels that `order` lacks, and has a size of 1 for those that it adds."""
        x, labels = term
        x = to.reduce("sum", x, [i for i, y in enumerate(labels) if y not in order], keeps=False)
        kept = [each for each in labels if each in order]
        x = to.transpose(x, [kept.index(each) for each in order if each in kept])
        return to.unsqueeze(x, *(i for i, each in enumerate(order) if each not in kept))

    def without_repeats(x: Value, labels: list[str]) -> Labelled:
        for label in dict.fromkeys(labels):
            while labels.count(label) > 1:
                first = labels.index(label)
                second = labels.index(label, first + 1)
                rest = [i for i in range(x.rank) if i not in (first, second)]
                diagonal = to.constant(np.arange(x.dims[first]))
                x = to.gather_points(to.transpose(x, [first, second, *rest]), [diagonal] * 2)
                labels = [label, *(labels[i] for i in rest)]
        return x, labels

    def contracted(left: Labelled, number: int) -> Labelled:
        right, needed = terms[number], {*output, *(y for _, x in terms[number + 1 :] for y in x)}
        sizes = [dict(zip(labels, x.dims, strict=True)) for x, labels in (left, right)]
        both = [x for x in left[1] if x in right[1]]
        batch = [x for x in both if x in needed or sizes[0][x] != sizes[1][x]]
        summed = [x for x in both if x not in batch]
        rows, columns = ([x for x in y if x in needed and x not in both] for _, y in (left, right))

        def matrices(side: int, first: list[str], second: list[str]) -> Value:
            x = arranged((left, right)[side], batch + first + second)
            last = (math.prod(sizes[side][y] for y in each) for each in (first, second))
            return to.reshape(x, (*x.dims[: len(batch)], *last))

        product = to.cast(
            layers.matmul(matrices(0, rows, summed), matrices(1, summed, columns)), left[0].dtype
        )
        dims = [*product.dims[:-2], *(sizes[0][x] for x in rows), *(sizes[1][x] for x in columns)]
        return to.reshape(product, dims), batch + rows + columns

    terms = [without_repeats(*each) for each in zip(at.values, inputs, strict=True)]
    return arranged(functools.reduce(contracted, range(1, len(terms)), terms[0]), output)
