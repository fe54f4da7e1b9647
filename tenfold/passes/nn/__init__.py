"""Passes on a graph of `nn` and `qnn` ops."""

PASSES: dict[str, str] = {
    "nn-sink-transposes": "sink_transposes:SinkTransposesPass",
    "nn-choose-layouts": "choose_layouts:ChooseLayoutsPass",
    "nn-to-te": "to_te:NnToTePass",
}
