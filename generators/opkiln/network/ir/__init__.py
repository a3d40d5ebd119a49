"""Values, nodes and the kernel calls that they become."""
