"""Reads .tflite files. See docs/tflite.md."""

from tenfold.frontend.models.tflite.importer import read_tflite

__all__ = ["read_tflite"]
