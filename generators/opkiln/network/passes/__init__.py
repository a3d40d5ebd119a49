"""From a graph as a file gives it to kernel calls on one arena."""
