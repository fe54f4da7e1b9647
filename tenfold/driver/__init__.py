"""Loads, builds and compiles: it hands IR from the frontends to the passes and the backend."""
