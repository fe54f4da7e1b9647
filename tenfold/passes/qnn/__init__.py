"""Passes on quantised operators."""

PASSES: dict[str, str] = {
    "qnn-choose-signs": "choose_signs:ChooseSignsPass",
    "qnn-shorten-rescales": "shorten_rescales:ShortenRescalesPass",
    "qnn-pack-products": "pack_products:PackProductsPass",
    "qnn-to-te": "to_te:QnnToTePass",
    "qnn-select-instructions": "select_instructions:SelectInstructionsPass",
}
