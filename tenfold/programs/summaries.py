"""What `tenfold inspect` shows of a model, and of a binarised network."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from tenfold.dialects.arena import MemoryPlan
from tenfold.driver.model.model import Model
from tenfold.driver.network import Network
from tenfold.programs.reports import Report, printable, short_name, table
from tenfold.target.fpga.boards import BOARDS
from tenfold.target.fpga.layers import Layer
from tenfold.target.fpga.overlays import shape_text


def model_summary(model: Model, target: str, plan: MemoryPlan) -> Report:
    costs = ("multiply_adds", "constant_bytes")
    layers = [
        asdict(layer.output) | {key: getattr(layer, key) for key in ("operator", "inputs", *costs)}
        for layer in map(model.layer, model.layers)
    ]
    totals = {key: sum(layer[key] for layer in layers) for key in costs}
    facts = {
        "match": model.match,
        "target": target,
        "inputs": list(map(asdict, model.inputs)),
        "outputs": list(map(asdict, model.outputs)),
        "layers": layers,
    }
    rows = [["layer", "operator", "output", "multiply-adds", "constant bytes"]]
    for layer in layers:
        names = short_name(layer["name"]), printable(layer["operator"])
        output = f"{layer['dtype']}{list(layer['shape'])}"
        rows.append([*names, output, *(f"{layer[key]:,}" for key in costs)])
    rows.append(["total", "", "", *(f"{total:,}" for total in totals.values())])
    lines = [
        *(f"input   {printable(str(info))}" for info in model.inputs),
        *(f"output  {printable(str(info))}" for info in model.outputs),
        *([f"matches {printable(model.match)}"] if model.match else []),
        "",
        *table(rows, left=3),
        "",
        f"arena: {plan.arena_bytes:,} bytes on {target}",
        f"scratch: {plan.scratch_bytes:,} bytes of each thread's stack",
    ]
    return Report(facts | totals | asdict(plan), lines)


def network_summary(network: Network) -> Report:
    """Gives the layers, their folding, and the estimates of the cycle model."""
    overlay, registers = network.chain.overlay, network.chain.overlay.generation.name
    layers = list(map(_layer_facts, network.layers, overlay.layers))
    slowest = max(layer.cycles for layer in overlay.layers)
    boards = [board for board in BOARDS.values() if registers in board.generations]
    facts = {
        "overlay": overlay.name,
        "register_map": registers,
        "classes": list(network.classes),
        "layers": layers,
        "lanes": sum(layer.pe * layer.simd for layer in overlay.layers),
        "memory_bytes": sum(layer["memory_bytes"] for layer in layers),
        "bottleneck": [layer["name"] for layer in layers if layer["cycles"] == slowest],
        "cycles": slowest,
        "images_per_second": {board.name: board.clock_hz / slowest for board in boards},
    }
    rows = [["layer", "kind", "input", "output", "matrix", "bits", "PE", "SIMD", "bytes", "cycles"]]
    for layer in layers:
        ends = (f"{shape_text(layer[f'{end}_shape'])} {layer[end]}" for end in ("input", "output"))
        sizes = (
            f"{layer[key]:,}" for key in ("weight_bits", "pe", "simd", "memory_bytes", "cycles")
        )
        rows.append(
            [layer["name"], layer["kind"], *ends, f"{layer['rows']}x{layer['columns']}", *sizes]
        )
    lines = [
        f"overlay {printable(overlay.name)}, {registers} register map, "
        f"{len(network.classes)} classes",
        "",
        *table(rows, left=4),
        "",
        f"total: {facts['lanes']:,} lanes, {facts['memory_bytes']:,} bytes of memory",
        f"bottleneck: {', '.join(facts['bottleneck'])} ({slowest:,} cycles an image)",
        "estimated images a second, at most:",
        *(
            f"  {b.clock_hz / slowest:>11,.0f} on {b.name} at {b.clock_hz // 10**6} MHz"
            for b in boards
        ),
    ]
    return Report(facts, lines)


def _layer_facts(name: str, layer: Layer) -> dict[str, Any]:
    kind = f"conv {shape_text(layer.window.kernel)}" if layer.window else "dense"
    ends = ("input_shape", "input", "output_shape", "output")
    return {
        "name": name,
        "kind": kind + (f", pool {layer.pool}" if layer.pool > 1 else ""),
        **{
            key: getattr(layer, key)
            for key in (*ends, "rows", "columns", "weight_bits", "pe", "simd")
        },
        "memory_bytes": -(-layer.memory_bits // 8),
        "cycles": layer.cycles,
    }
