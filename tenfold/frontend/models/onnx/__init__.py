"""The importer of .onnx files: QDQ, QOperator and QONNX. See docs/onnx.md."""

from tenfold.frontend.models.onnx.importer import read_onnx

__all__ = ["read_onnx"]
