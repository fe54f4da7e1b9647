"""Passes on binarised networks."""

PASSES: dict[str, str] = {
    "bnn-fold": "fold:FoldPass",
    "bnn-to-mmio": "to_mmio:BnnToMmioPass",
}
