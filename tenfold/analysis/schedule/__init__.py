"""The stages and axes of a function under its schedule.

The Python builder, the automatic scheduler and the lowering all replay `sched` ops through this
one model, so they agree on what a primitive does and on when it is refused.
"""

from tenfold.analysis.schedule.axes import Axis, AxisKind
from tenfold.analysis.schedule.definition import Definition, Part
from tenfold.analysis.schedule.program import Program
from tenfold.analysis.schedule.rules import Rule
from tenfold.analysis.schedule.script import Script
from tenfold.analysis.schedule.stage import Access, Formula, Stage, StageKind, Tensor
