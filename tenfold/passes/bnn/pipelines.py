"""From a `bnn` network to a register program, for each kind of driver."""

from xdsl.passes import ModulePass

from tenfold.passes.bnn.to_mmio import BnnToMmioPass
from tenfold.passes.mmio.drop_dead_writes import DropDeadWritesPass
from tenfold.passes.mmio.drop_repeated_writes import DropRepeatedWritesPass
from tenfold.passes.mmio.hoist_writes import HoistWritesPass

FEWER_WRITES: tuple[ModulePass, ...] = (
    DropDeadWritesPass(),  # First, as it leaves doInit one value, whose write can then move.
    HoistWritesPass(),
    DropRepeatedWritesPass(),
)

DRIVERS: dict[str, tuple[ModulePass, ...]] = {
    "upstream": (BnnToMmioPass(),),
    "minimal": (BnnToMmioPass(reorder=True), *FEWER_WRITES),
}
