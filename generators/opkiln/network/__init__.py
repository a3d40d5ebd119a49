"""From an ONNX model to a library. docs/models.md describes it, and compiler.py has the steps."""
