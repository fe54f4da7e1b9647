"""`tenfold inspect` for a binarised network: its layers, their folding, and the cycle model."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from tenfold.cli import DONE
from tenfold.cli.models import print_report, printable, table
from tenfold.target.boards import BOARDS

if TYPE_CHECKING:
    from tenfold.driver.network import Network
    from tenfold.target.layers import Layer


def inspect_network(network: Network, args: argparse.Namespace) -> int:
    report = _describe(network if args.cycles is None else network.refold(args.cycles))
    print_report(args, report, _as_text)
    return DONE


def _describe(network: Network) -> dict[str, Any]:
    overlay = network.chain.overlay
    layers = [_describe_layer(*pair) for pair in zip(network.layers, overlay.layers, strict=True)]
    slowest = max(layer.cycles for layer in overlay.layers)
    boards = [b for b in BOARDS.values() if overlay.generation.name in b.generations]
    return {
        "overlay": overlay.name,
        "register_map": overlay.generation.name,
        "classes": list(network.classes),
        "layers": layers,
        "lanes": sum(layer.pe * layer.simd for layer in overlay.layers),
        "memory_bytes": sum(layer["memory_bytes"] for layer in layers),
        "bottleneck": [layer["name"] for layer in layers if layer["cycles"] == slowest],
        "cycles": slowest,
        "images_per_second": {board.name: board.clock_hz / slowest for board in boards},
    }


def _describe_layer(name: str, layer: Layer) -> dict[str, Any]:
    from tenfold.target.overlays import shape_text

    kind = f"conv {shape_text(layer.window.kernel)}" if layer.window else "dense"
    return {
        "name": name,
        "kind": kind + (f", pool {layer.pool}" if layer.pool > 1 else ""),
        "input_shape": layer.input_shape,
        "input": layer.input,
        "output_shape": layer.output_shape,
        "output": layer.output,
        "rows": layer.rows,
        "columns": layer.columns,
        "weight_bits": layer.weight_bits,
        "pe": layer.pe,
        "simd": layer.simd,
        "memory_bytes": -(-layer.memory_bits // 8),
        "cycles": layer.cycles,
    }


def _as_text(report: dict[str, Any]) -> str:
    from tenfold.target.overlays import shape_text

    rows = [["layer", "kind", "input", "output", "matrix", "bits", "PE", "SIMD", "bytes", "cycles"]]
    rows += [
        [
            layer["name"],
            layer["kind"],
            f"{shape_text(layer['input_shape'])} {layer['input']}",
            f"{shape_text(layer['output_shape'])} {layer['output']}",
            f"{layer['rows']}x{layer['columns']}",
            *(f"{layer[key]:,}" for key in ("weight_bits", "pe", "simd", "memory_bytes", "cycles")),
        ]
        for layer in report["layers"]
    ]
    estimates = [
        f"  {rate:>11,.0f} on {name} at {BOARDS[name].clock_hz // 10**6} MHz"
        for name, rate in report["images_per_second"].items()
    ]
    return "\n".join(
        [
            f"overlay {printable(report['overlay'])}, {report['register_map']} register map, "
            f"{len(report['classes'])} classes",
            "",
            *table(rows, left=4),
            "",
            f"total: {report['lanes']:,} lanes, {report['memory_bytes']:,} bytes of memory",
            f"bottleneck: {', '.join(report['bottleneck'])} ({report['cycles']:,} cycles an image)",
            "estimated images a second, at most:",
            *estimates,
        ]
    )
