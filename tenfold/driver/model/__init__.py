"""Models: graphs of tensors from files, compiled whole.

`model` is the public object and `description` what it tells of itself. `lowering` takes it to
native code by way of `schedules`, `folding` and `tuning`, and `compiled` calls the result.
"""
