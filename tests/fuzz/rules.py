"""A small model of the rules of scheduling, which shares no code with the compiler.

It follows a schedule step by step, and says which calls and which builds must be refused.
"""

from dataclasses import dataclass, field
from itertools import count
from math import prod
from typing import NamedTuple

from tests.fuzz.programs import COMPUTED, Tile

SYMBOLIC = "symbolic"
UNSURE = "unsure"
"""An extent that is constant or not, depending on how well the compiler simplifies."""


class Step(NamedTuple):
    number: int
    """Makes the names of the loops and tensors that it creates unique."""
    primitive: str
    tensor: str
    arguments: tuple


class Refused(Exception):
    """The call breaks the rule that is its argument."""


@dataclass(eq=False)
class Loop:
    name: str
    extent: int | str
    kinds: frozenset[str]
    """What it derives from: spatial, reduction and scan axes."""
    parents: tuple = ()

    @property
    def reduces(self):
        return "reduction" in self.kinds


@dataclass(eq=False)
class Stage:
    kind: str
    tensors: list[str]
    axes: list[Loop]
    """The dimensions as declared."""
    reduce_axes: list[Loop]
    reads: set[tuple[str, str]]
    storage: list[Loop] = field(default_factory=list)
    """The dimensions as stored."""
    loops: list[Loop] = field(default_factory=list)
    heirs: dict[Loop, Loop] = field(default_factory=dict)
    """Where a stage that was attached to a loop goes when that is split or fused."""
    marks: dict[Loop, str] = field(default_factory=dict)
    layouts: list = field(default_factory=list)
    inlined: bool = False
    attached: Loop | None = None
    factored: bool = False
    tile: Tile | None = None
    tensorized: bool = False
    """If so, `loops` holds only those outside the tile."""

    @property
    def name(self):
        return self.tensors[0]


def product(*extents):
    if 0 in extents or all(isinstance(extent, int) for extent in extents):
        return prod(extent for extent in extents if isinstance(extent, int))
    return UNSURE if UNSURE in extents else SYMBOLIC


def ceiling(extent, size):
    if isinstance(extent, int) and isinstance(size, int):
        return -(-extent // size)
    return extent if isinstance(size, int) else UNSURE


def names(items):
    """The left side of an assignment that unpacks into these."""
    return f"[{', '.join(getattr(item, 'name', item) for item in items)}]"


class Model:
    """Each primitive returns the Python that follows the call: names for what it made."""

    def __init__(self, program):
        self.stages, self.loops, self.owners = [], {}, {}
        self.outputs = {tensor.name for tensor in program.outputs}
        self._number = 0
        self._serials = count()
        read = {name for op in program.operations for name, _ in op.reads}
        for op in program.operations:
            if op.kind in COMPUTED or op.tensors[0].name in read:
                self._declare(op)
        self.preamble = [self._lookup(stage) for stage in self.stages if stage.loops]

    def _declare(self, op):
        def extent(size):
            return UNSURE if size is None else SYMBOLIC if size.constant is None else size.constant

        axes = [self._loop(extent(size), {"spatial"}) for size in op.tensors[0].shape]
        reduce_axes = [self._loop(extent(size), {"reduction"}) for size in op.reduce_extents]
        stage = Stage(op.kind, [t.name for t in op.tensors], axes, reduce_axes, set(op.reads), axes)
        stage.tile = op.tile
        if op.kind == "compute":
            self._restart(stage, reduce_axes)
        elif op.kind == "scan":
            self._replace(stage, [], [self._loop(UNSURE, {"scan"})])
        self.stages.append(stage)

    def stage(self, tensor):
        return {name: stage for stage in self.stages for name in stage.tensors}[tensor]

    def apply(self, step):
        """The statements that make the step, and the rule that must refuse it, if any."""
        self._number, self._serials, self._call = step.number, count(), None
        try:
            results = getattr(self, step.primitive)(self.stage(step.tensor), *step.arguments)
        except Refused as refusal:
            return self._call, refusal.args[0]
        return (results or "{}").format(self._call), None

    def _loop(self, extent, kinds, parents=()):
        name = f"v{self._number}_{next(self._serials)}"
        self.loops[name] = Loop(name, extent, frozenset(kinds), parents)
        return self.loops[name]

    def _lookup(self, stage):
        return f"{names(stage.loops)} = s[{stage.name}].leaf_iter_vars"

    def _method(self, stage, method, *arguments):
        """Note the call, and give the loops among its arguments, which must be the stage's."""
        self._call = f"s[{stage.name}].{method}({', '.join(map(str, arguments))})"
        return self._own(stage, *(a for a in arguments if str(a)[0] == "v"))

    def _own(self, stage, *loop_names):
        loops = [self.loops[name] for name in loop_names]
        if not set(loops) <= set(stage.loops):
            raise Refused("not-a-loop")
        return loops

    def _replace(self, stage, old, new):
        position = min(map(stage.loops.index, old), default=0)
        kept = [loop for loop in stage.loops if loop not in old]
        stage.loops = kept[:position] + new + kept[position:]
        self.owners.update(dict.fromkeys(new, stage))
        return f"{names(new)} = {{}}"

    def _restart(self, stage, reduce_axes):
        stage.reduce_axes, stage.loops, stage.heirs, stage.marks = reduce_axes, [], {}, {}
        self._replace(stage, [], stage.storage + reduce_axes)

    def _split(self, stage, loop, key, size):
        size = SYMBOLIC if isinstance(size, str) else size
        extents = [ceiling(loop.extent, size), size][:: 1 if key == "factor" else -1]
        parts = [self._loop(extent, loop.kinds, (loop,)) for extent in extents]
        stage.heirs[loop] = parts[1]
        self._replace(stage, [loop], parts)
        return parts

    def split(self, stage, name, key, size):
        (loop,) = self._method(stage, "split", name, f"{key}={size}")
        if isinstance(size, int) and size < 1:
            raise Refused("split-factor")
        return f"{names(self._split(stage, loop, key, size))} = {{}}"

    def tile(self, stage, x_name, y_name, x_factor, y_factor):
        x, y = self._method(stage, "tile", x_name, y_name, x_factor, y_factor)
        if "scan" in x.kinds:
            raise Refused("scan-order")
        xs, ys = (
            self._split(stage, x, "factor", x_factor),
            self._split(stage, y, "factor", y_factor),
        )
        self._permute(stage, order := [xs[0], ys[0], xs[1], ys[1]])
        return f"{names(order)} = {{}}"

    def fuse(self, stage, *loop_names):
        given = self._method(stage, "fuse", *loop_names)
        loops = sorted(given, key=stage.loops.index)
        if stage.kind == "extern":
            raise Refused("opaque-stage")
        if loops and stage.loops[stage.loops.index(loops[0]) :][: len(loops)] != loops:
            raise Refused("fuse-adjacent")
        while len(given) > 2:  # Loops fuse in pairs, and rfactor keeps a pair that only reduces.
            given[:2] = [self._fuse(stage, given[:2])]
            del self.owners[given[0]]  # The script has no name for it.
        return f"{self._fuse(stage, given).name} = {{}}"

    def _fuse(self, stage, given):
        loops = sorted(given, key=stage.loops.index)
        kinds = frozenset().union(*(loop.kinds for loop in loops))
        kinds = kinds or {"scan" if stage.kind == "scan" else "spatial"}
        fused = self._loop(product(*(loop.extent for loop in loops)), kinds, tuple(loops))
        if loops:
            stage.heirs[loops[-1]] = fused
        self._replace(stage, loops, [fused])
        return fused

    def _permute(self, stage, loops):
        order = iter(loops)
        permuted = [next(order) if loop in loops else loop for loop in stage.loops]
        if stage.kind == "scan" and permuted != stage.loops:
            raise Refused("scan-order")
        stage.loops = permuted

    def reorder(self, stage, *loop_names):
        loops = self._method(stage, "reorder", *loop_names)
        if len(set(loops)) < len(loops):
            raise Refused("reorder-repeat")
        self._permute(stage, loops)

    def mark(self, stage, kind, name):
        (loop,) = self._method(stage, kind, name)
        if kind != "unroll" and loop.kinds != {"spatial"}:
            raise Refused(f"{kind}-reduction" if loop.reduces else "scan-order")
        stage.marks[loop] = kind

    def tensorize(self, stage, intrinsic, *loop_names):
        self._method(stage, "tensorize", loop_names[0], intrinsic)
        if [loop.name for loop in stage.loops[-len(loop_names) :]] != list(loop_names):
            raise KeyError("the intrinsic was chosen for other loops")
        for _ in loop_names:
            del self.owners[stage.loops.pop()]
        stage.tensorized = True

    def hint(self, stage, method, *arguments):
        """A primitive that changes no loop and no place."""
        if method == "storage_align":
            self._call = f"s[{stage.name}].storage_align{arguments}".replace("'", "")
            if self.loops[arguments[0]] not in stage.storage:
                raise Refused("not-a-loop")
            return
        if method == "prefetch":
            self.stage(arguments[0])
        self._method(stage, method, *arguments)
        if arguments == ("'texture'",):
            raise Refused("scope")

    def compute_at(self, stage, parent, name):
        self._call = f"s[{stage.name}].compute_at(s[{parent}], {name})"
        stage.attached, stage.inlined = self._own(self.stage(parent), name)[0], False

    def place(self, stage, method):
        self._method(stage, method)
        stage.attached, stage.inlined = None, method == "compute_inline"

    def transform_layout(self, stage, layout):
        self._method(stage, "transform_layout", layout.text)
        if len(stage.storage) != layout.rank:
            raise KeyError("the layout was made for another stage")
        if stage.kind in ("scan", "state", "extern"):
            raise Refused("opaque-stage")
        if stage.kind == "compute":
            self._own(stage, *(axis.name for axis in stage.storage))
        if layout.extents is None:
            raise Refused("layout")
        old, stage.storage = stage.storage, [self._loop(e, {"spatial"}) for e in layout.extents]
        stage.layouts.append(layout)
        return self._replace(stage, old, stage.storage) if stage.kind == "compute" else None

    def _add(self, position, sources, extents, reduce_axes, reads):
        axes = [self._loop(extent, {"spatial"}) for extent in extents]
        tensors = [f"{source}_{self._number}" for source in sources]
        stage = Stage("compute", tensors, axes, [], reads, axes)
        self._restart(stage, reduce_axes)
        self.stages.insert(position, stage)
        return stage

    def cache_read(self, source, tensor, scope, readers):
        self._call = f"s.cache_read({tensor}, {scope!r}, {names(readers)})"
        readers = [self.stage(reader) for reader in readers]
        if not all(any(name == tensor for name, _ in reader.reads) for reader in readers):
            raise Refused("not-a-reader")
        extents = [axis.extent for axis in source.axes]
        cache = self._add(self.stages.index(source) + 1, [tensor], extents, [], {(tensor, "term")})
        for reader in readers:
            reader.reads = {(cache.name if t == tensor else t, part) for t, part in reader.reads}
        return f"{cache.name} = {{}}; {self._lookup(cache)}"

    def cache_write(self, stage, scope):
        self._call = f"s.cache_write({names(stage.tensors)}, {scope!r})"
        if stage.kind != "compute":
            raise Refused("opaque-stage")
        if not set(stage.reduce_axes) <= set(stage.loops):
            raise Refused("cache-write-reduction")
        extents = [loop.extent for loop in stage.loops if not loop.reduces]
        reducing = [loop for loop in stage.loops if loop.reduces]
        cache = self._add(self.stages.index(stage), stage.tensors, extents, reducing, stage.reads)
        cache.factored, stage.factored = stage.factored, False
        stage.reads = {(tensor, "term") for tensor in cache.tensors}
        self._restart(stage, [])
        return f"{names(cache.tensors)} = {{}}; {self._lookup(cache)}; {self._lookup(stage)}"

    def rfactor(self, stage, name, position):
        self._call = f"s.rfactor({stage.name}, {name}, factor_axis={position})"
        if stage.kind != "compute":
            raise Refused("opaque-stage")
        (axis,) = self._own(stage, name)
        if axis.kinds != {"reduction"}:
            raise Refused("rfactor-spatial")
        if not -len(stage.axes) - 1 <= position <= len(stage.axes):
            raise Refused("argument")

        def pure(loops):
            for loop in loops:
                yield from [loop] if loop.kinds == {"reduction"} else pure(loop.parents)

        others = [loop for loop in dict.fromkeys(pure(stage.loops)) if loop is not axis]
        extents = [each.extent for each in stage.axes]
        extents.insert(position % (len(extents) + 1), axis.extent)
        inits = {read for read in stage.reads if read[1] == "init"}
        index = self.stages.index(stage)
        partial = self._add(index, stage.tensors, extents, others, stage.reads - inits)
        partial.factored = True
        stage.reads = inits | {(tensor, "term") for tensor in partial.tensors}
        self._restart(stage, [self._loop(axis.extent, {"reduction"})])
        left = names(partial.tensors) if len(partial.tensors) > 1 else partial.name
        return f"{left} = {{}}; {self._lookup(partial)}; {self._lookup(stage)}"
