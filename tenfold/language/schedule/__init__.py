"""The schedule builder: classic TVM's `Schedule` and `Stage`, which write `sched` ops."""

from tenfold.language.schedule.schedule import Schedule, create_schedule
from tenfold.language.schedule.stage import Stage
