"""A mutation fuzzer for everything that tenfold reads. See docs/fuzzing.md."""
