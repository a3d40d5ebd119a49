"""From a file to a graph. Nothing else knows a file format."""
