"""Prints docs/onnx-nodes.md from the tables of the ONNX front end."""

import textwrap
from collections import defaultdict

import onnx
from opkiln.network.frontend.onnx import reader, standard
from opkiln.network.frontend.onnx.node import LIMITS, TRANSLATIONS

MICROSOFT = "com.microsoft."
PAGE = """\
# ONNX nodes

<!-- Generated: PYTHONPATH=generators python tests/models/node_table.py > docs/onnx-nodes.md -->

`opkiln compile` takes these nodes from opset {oldest} to {newest}. [models.md](models.md) has the
dtypes and the limits of size. An input that decides a shape, such as axes, pads or sizes, must be
constant or follow from other shapes.

## Translated

{plain}

These have limits:

| Nodes | Limits |
|---|---|
{limited}

## From ONNX Runtime

In the domain `com.microsoft`:

{microsoft}

## Inlined

A model's own functions are inlined. So are these nodes, which ONNX defines in terms of others.
One is refused where its attributes or opset make its definition need an unsupported node or dtype.

{inlined}

## Not supported

Where all their inputs are constant, most of these are accepted and computed while compiling.

{missing}
"""
# Their definitions have Scan, Loop or random numbers, whatever the attributes.
DEFINED_IN_VAIN = {"Bernoulli", "LinearAttention", "LogCumSumExp", "SequenceMap"}


def listed(ops):
    return ", ".join(f"`{op}`" for op in sorted(ops))


def page():
    opset = onnx.defs.onnx_opset_version()
    standard_ops = {each.name for each in onnx.defs.get_all_schemas() if not each.domain}
    by_limits = defaultdict(set, {"A constant condition": {"If"}})
    for op in TRANSLATIONS:
        by_limits[LIMITS[op]].add(op)
    plain = by_limits.pop("")
    rest = standard_ops - {*TRANSLATIONS, "If"}
    inlined = {op for op in rest if standard.has_definition(op, opset)} - DEFINED_IN_VAIN
    lists = {
        "plain": {op for op in plain if not op.startswith(MICROSOFT)},
        "microsoft": {op.removeprefix(MICROSOFT) for op in plain if op.startswith(MICROSOFT)},
        "inlined": inlined,
        "missing": rest - inlined,
    }
    return PAGE.format(
        oldest=reader.OLDEST_OPSET,
        newest=opset,
        limited="\n".join(sorted(f"| {listed(ops)} | {x} |" for x, ops in by_limits.items())),
        **{name: textwrap.fill(listed(ops), 100) for name, ops in lists.items()},
    )


if __name__ == "__main__":
    print(page(), end="")
