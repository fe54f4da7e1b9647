"""Passes on a graph of `nn` and `qnn` ops."""

PASSES: dict[str, str] = {
    "nn-sink-transposes": "sink_transposes:SinkTransposesPass",
    "nn-choose-layouts": "choose_layouts:ChooseLayoutsPass",
    "nn-simplify-indexing": "simplify_indexing:SimplifyIndexingPass",
    "nn-find-softmax": "find_softmax:FindSoftmaxPass",
    "nn-canonicalize": "canonicalize:CanonicalizePass",
    "nn-move-quantization": "move_quantization:MoveQuantizationPass",
    "nn-fuse-products": "fuse_products:FuseProductsPass",
    "nn-narrow-products": "narrow_products:NarrowProductsPass",
    "nn-fuse-qdq": "fuse_qdq:FuseQdqPass",
    "nn-make-tables": "make_tables:MakeTablesPass",
    "nn-find-thresholds": "find_thresholds:FindThresholdsPass",
    "nn-to-bnn": "to_bnn:NnToBnnPass",
    "nn-fold-into-products": "fold_into_products:FoldIntoProductsPass",
    "nn-fuse-elementwise": "fuse_elementwise:FuseElementwisePass",
    "nn-choose-winograd": "choose_winograd:ChooseWinogradPass",
    "nn-fold-padding": "fold_padding:FoldPaddingPass",
    "nn-to-te": "to_te:NnToTePass",
}
