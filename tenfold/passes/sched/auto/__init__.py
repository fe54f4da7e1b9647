"""The automatic scheduler. It measures nothing, and looks at no names or tags.

`survey` describes each stage and decides what to inline. The stages that remain are then taken
readers first, and each becomes the root of a nest: a register-tiled one from `products` if it
is, or finishes, a reduction that reuses its operands, and one of `strips` otherwise.
"""

from tenfold.passes.sched.auto.choices import Choices, Knob
from tenfold.passes.sched.auto.plan import AutoSchedulePass, plan, plan_function

__all__ = ["AutoSchedulePass", "Choices", "Knob", "plan", "plan_function"]
