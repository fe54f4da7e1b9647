"""What is done with a loaded program: running it on files, verifying, timing and exporting it.

`protocol.py` says what the commands and `tenfold.export` ask of a program. `model.py`, `network.py`
and `kernel.py` answer for each kind, and only `loading.py` tells a model from a network.
"""
