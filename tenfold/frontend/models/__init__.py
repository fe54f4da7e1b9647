"""The importers of model files, and what they share.

An importer checks its file, describes it with `qnn` functions and `te` computes, and hands the
tensors to a `ModelBuilder`. It computes no run-time result itself.
"""
