"""Passes on quantised operators."""

PASSES: dict[str, str] = {
    "qnn-to-te": "to_te:QnnToTePass",
    "qnn-select-instructions": "select_instructions:SelectInstructionsPass",
}
