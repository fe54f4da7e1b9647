"""Passes on register programs."""

PASSES: dict[str, str] = {
    "mmio-drop-dead-writes": "drop_dead_writes:DropDeadWritesPass",
    "mmio-hoist-writes": "hoist_writes:HoistWritesPass",
    "mmio-drop-repeated-writes": "drop_repeated_writes:DropRepeatedWritesPass",
}
