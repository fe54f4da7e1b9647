"""Whatever builds IR: the Python builders and the file importers."""
