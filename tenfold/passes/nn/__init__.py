"""Passes on a graph of `nn` and `qnn` ops."""

PASSES: dict[str, str] = {
    "nn-to-te": "to_te:NnToTePass",
}
