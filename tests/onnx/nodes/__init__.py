"""Runs the node tests of the `onnx` package. See docs/onnx.md."""
