"""The importer of .onnx files: QDQ, QOperator and QONNX. See docs/onnx.md."""

from tenfold.frontend.onnx.importer import read_onnx

__all__ = ["read_onnx"]
