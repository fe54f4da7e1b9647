"""Models: graphs of tensors from files, compiled whole.

`model` is the public object, `description` what it tells of itself, and `lowering` its pipeline.
"""
