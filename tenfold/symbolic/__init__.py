"""Exact integer expressions, proofs about them, and the sizes that a model leaves open."""
