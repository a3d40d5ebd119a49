"""The limits of size. docs/models.md states them."""

MOST_NODES = 50_000  # With functions inlined.
MOST_ELEMENTS = 1 << 28  # Of one value, and of all constants together.
MOST_AXES = 8  # That a kernel walks, once neighbours without gaps are joined.
MOST_LAYERS = 5000
MOST_BYTES = 1 << 29  # Of the weights, the arena and a workspace. Static data must fit 2 GB.
LONGEST = 65535  # Window, stride, dilation or padding.
