"""Random schedules of up to ten primitives: mostly legal, and biased towards deep combinations."""

from itertools import count

from tests.fuzz.layouts import random_layout
from tests.fuzz.programs import COMPUTED
from tests.fuzz.rules import Model, Step
from tests.fuzz.verdict import Verdict

MOST_STEPS = 10
FACTORS = [2, 2, 3, 3, 4, 4, 4, 5, 7, 8, 8, 16, 1]
SCOPES = ["local", "global", "shared"]
MOVES = {
    "split": 5,
    "tile": 2,
    "fuse": 4,
    "reorder": 4,
    "mark": 4,
    "split_and_vectorize": 4,
    "attach": 10,
    "place": 3,
    "cache_read": 2,
    "cache_write": 3,
    "rfactor": 4,
    "transform_layout": 2,
    "hint": 3,
}
LONG_MOVES = {"split": 2, "split_and_vectorize": 3, "attach_to_a_part": 4, "place": 6}
"""For a program whose loops must never be unrolled, nor run once for each element of another."""


def replay(program, steps):
    """The model after these steps, and each one's Python and the rule that refuses it."""
    model = Model(program)
    return model, [model.apply(step) for step in steps]


def random_steps(random, program):
    return _Scheduler(random, program).run()


class _Scheduler:
    def __init__(self, random, program):
        self.random, self.program = random, program
        self.steps, self.model, self.numbers = [], Model(program), count(1)
        self.length = random.choice([0, 2, 4, 5, 6, 7, 8, 8, 9, 9] + [MOST_STEPS] * 6)

    def chance(self, probability):
        return self.random.random() >= 1 - probability

    def run(self):
        length, self.length = self.length // 2 if self.program.long else self.length, None
        for stage in list(self.model.stages):
            if stage.tile and self.chance(0.9):
                self.tensorize(stage)
        self.length, moves = len(self.steps) + length, LONG_MOVES if self.program.long else MOVES
        for _ in range(3 * length):
            if len(self.steps) == self.length:
                break
            computed = [stage for stage in self.model.stages if stage.kind in COMPUTED]
            # Later stages are shaped first, so that there are loops to attach the others to.
            early = len(self.steps) < 3 and self.chance(0.5)
            stage = computed[-1] if early else self.random.choice(computed)
            getattr(self, self.random.choices(list(moves), moves.values())[0])(stage)
        return self.steps

    def step(self, primitive, stage, *arguments):
        """Try a step. Most of those that are illegal, or make the build so, are taken back."""
        if len(self.steps) == self.length:
            return False
        if stage.tensorized and primitive in ("cache_write", "rfactor", "transform_layout"):
            return (
                False  # They would bring back the loops of the tile, which the model has dropped.
            )
        step = Step(next(self.numbers), primitive, stage.name, arguments)
        before = Verdict(self.model)
        _, rule = self.model.apply(step)
        if rule is not None:
            self.steps += [step] * self.chance(0.25)
            return False
        after = Verdict(self.model)
        breaks = after.must - before.must and not self.chance(0.05)
        if breaks or ("tensorize" in after.may - before.may and self.chance(0.6)):
            self.model, _ = replay(self.program, self.steps)
            return False
        self.steps.append(step)
        return True

    def loop(self, stage, loops=None):
        """The name of one of the stage's loops, or now and then of a stale or foreign one."""
        loops = loops or stage.loops
        if not loops or self.chance(0.02):
            loops = list(self.model.owners)
        return self.random.choice(loops).name if loops else None

    def split(self, stage):
        random = self.random
        size = random.choice([0, -2]) if self.chance(0.02) else random.choice(FACTORS)
        if self.program.sizes and self.chance(0.05):
            size = f"{random.choice(self.program.sizes).text} // 2 + 1"
        if loop := self.loop(stage):
            self.step("split", stage, loop, "nparts" if self.chance(0.25) else "factor", size)

    def tile(self, stage):
        if len(stage.loops) > 1:
            x, y = (loop.name for loop in self.random.sample(stage.loops, 2))
            self.step("tile", stage, x, y, self.random.choice(FACTORS), self.random.choice(FACTORS))

    def fuse(self, stage):
        random, loops = self.random, stage.loops
        if self.chance(0.04):
            self.step("fuse", stage)
        elif len(loops) > 1:
            start = random.randrange(len(loops) - 1)
            chosen = loops[start : start + random.choice([2, 2, 2, 3])]
            chosen = random.sample(loops, 2) if self.chance(0.15) else chosen
            if self.step("fuse", stage, *(loop.name for loop in chosen)) and self.chance(0.4):
                self.split(stage)

    def reorder(self, stage):
        if len(stage.loops) > 1:
            loops = self.random.sample(stage.loops, self.random.randint(2, len(stage.loops)))
            loops += loops[:1] * self.chance(0.05)
            self.step("reorder", stage, *(loop.name for loop in loops))

    def mark(self, stage):
        if loop := self.loop(stage):
            self.step("mark", stage, self.random.choice(["unroll", "vectorize", "parallel"]), loop)

    def split_and_vectorize(self, stage):
        if spatial := [loop for loop in stage.loops if not loop.reduces]:
            loop = spatial[-1] if self.chance(0.7) else self.random.choice(spatial)
            if self.step("split", stage, loop.name, "factor", self.random.choice(FACTORS)):
                self.step("mark", stage, "vectorize", stage.heirs[loop].name)

    def attach(self, stage):
        places = Verdict(self.model).places
        if not places.get(stage) and (movable := [each for each in places if places[each]]):
            stage = self.random.choice(movable)
        loops = places.get(stage)
        if not loops or self.chance(0.05):
            loops = list(self.model.owners)
        if loops:
            loop = self.random.choice(loops)
            attached = self.step("compute_at", stage, self.model.owners[loop].name, loop.name)
            if attached and self.chance(0.15):
                self.step("hint", stage, "rolling_buffer")

    def attach_to_a_part(self, stage):
        """Computes a source in each of a few parts of its reader, perhaps on threads."""
        source = self.model.stage(min(stage.reads)[0])
        if stage.loops[0] is stage.axes[0] and source.kind == "compute":
            self.step("split", stage, stage.loops[0].name, "nparts", self.random.randint(2, 3))
            self.step("compute_at", source, stage.name, stage.loops[0].name)
            if self.chance(0.3):
                self.step("mark", stage, "parallel", stage.loops[0].name)

    def tensorize(self, stage):
        """On a stage that has no schedule yet, or on its cache or its partial results."""
        tile, position, inner = stage.tile, self.model.stages.index(stage), []
        if self.chance(0.25):
            self.step("cache_write", stage, "local")
            stage = self.model.stages[position]
        if tile.depth:
            self.step("split", stage, stage.loops[-1].name, "factor", tile.depth)
            if self.chance(0.25):
                self.step("rfactor", stage, stage.loops[-2].name, 0)
                stage = self.model.stages[position]
            inner = stage.loops[-1:]
        self.step("split", stage, stage.axes[-1].name, "factor", tile.width)
        inner.insert(0, stage.heirs[stage.axes[-1]])
        outer = [loop for loop in stage.loops if loop not in inner]
        self.step("reorder", stage, *(loop.name for loop in outer + inner))
        self.step("tensorize", stage, tile.text, *(loop.name for loop in inner))

    def place(self, stage):
        plain = [each for each in self.model.stages if each.loops and not each.reduce_axes]
        if (
            inner := [each for each in plain if each.name not in self.model.outputs]
        ) and self.chance(0.8):
            stage = self.random.choice(inner)
        self.step("place", stage, "compute_root" if self.chance(0.15) else "compute_inline")

    def _cache(self, primitive, stage, *arguments):
        """Add a stage, and more often than not attach it."""
        before = list(self.model.stages)
        if self.step(primitive, stage, *arguments) and self.chance(0.6):
            self.attach(next(each for each in self.model.stages if each not in before))

    def cache_read(self, stage):
        if stage.reads:
            tensor = self.random.choice(sorted(stage.reads))[0]
            readers = [
                other.name
                for other in self.model.stages
                if other is stage or self.chance(0.5 if tensor in dict(other.reads) else 0.01)
            ]
            scope = self.random.choice(SCOPES)
            self._cache("cache_read", self.model.stage(tensor), tensor, scope, tuple(readers))

    def cache_write(self, stage):
        self._cache("cache_write", stage, self.random.choice(SCOPES))

    def rfactor(self, stage):
        random = self.random
        if reductions := [each for each in self.model.stages if each.reduce_axes]:
            stage = stage if stage.reduce_axes or self.chance(0.05) else random.choice(reductions)
            loop = self.loop(stage, [loop for loop in stage.loops if loop.reduces])
            if self.chance(0.6):
                if not self.step("split", stage, loop, "factor", random.choice(FACTORS)):
                    return
                loop = self.loop(stage, [loop for loop in stage.loops if loop.reduces])
            self._cache("rfactor", stage, loop, random.randint(-1, len(stage.axes)))

    def transform_layout(self, stage):
        stage = self.random.choice(self.model.stages) if self.chance(0.3) else stage
        extents = [axis.extent for axis in stage.storage]
        if extents and 0 not in extents and stage.kind != "scan":
            self.step("transform_layout", stage, random_layout(self.random, extents))

    def hint(self, stage):
        random, loop = self.random, self.loop(stage)
        match random.randint(0, 7):
            case 0 | 1 if stage.kind == "compute" and stage.storage:
                axis, factor = random.choice(stage.storage).name, random.choice(FACTORS)
                self.step("hint", stage, "storage_align", axis, factor, random.randint(0, 3))
            case 2 | 3 if loop and stage.reads:
                tensor = random.choice(sorted(stage.reads))[0]
                self.step("hint", stage, "prefetch", tensor, loop, random.randint(0, 3))
            case 4 | 5 if loop:
                steps = random.choice([4, 16, 64])
                self.step("hint", stage, "pragma", loop, "'auto_unroll_max_step'", steps)
            case 6:
                self.step("hint", stage, "set_scope", repr(random.choice([*SCOPES, "texture"])))
            case 7:
                self.step("hint", stage, "rolling_buffer")
