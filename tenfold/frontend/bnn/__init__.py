"""Builds `bnn` networks from parameter folders and from trained weights, and writes them back."""
