"""Reads .tflite files. See docs/tflite.md."""

from tenfold.frontend.tflite.importer import read_tflite

__all__ = ["read_tflite"]
