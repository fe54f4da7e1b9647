"""Passes on binarised networks."""

PASSES: dict[str, str] = {
    "bnn-fold": "fold:FoldPass",
    "bnn-to-extern": "to_extern:BnnToExternPass",
    "bnn-to-loops": "to_loops:BnnToLoopsPass",
    "bnn-to-mmio": "to_mmio:BnnToMmioPass",
}
