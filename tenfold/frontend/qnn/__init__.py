"""Builds `qnn` ops from te tensors. `tenfold.qnn` lists what is public."""
