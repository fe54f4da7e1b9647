"""Random marked loop nests, each written twice: as IR, and as Python that says what it means.

A nest fills a 2-D int32 output, one element an iteration, so its iterations are independent.
Its axes are split, fused and marked at random. The element is a random expression with guarded
and clamped reads, ragged inner loops, and local buffers.
"""

import itertools
import random
from contextlib import contextmanager

SOURCE_SIZE = 97
SOURCE = f"memref<{SOURCE_SIZE}xi32>"
_PREDICATES = {"slt": "<", "sle": "<=", "sgt": ">", "sge": ">=", "eq": "==", "ne": "!="}
_ARITHMETIC = {
    "addi": "{} + {}",
    "subi": "{} - {}",
    "muli": "{} * {}",
    "floordivsi": "{} // {}",
    "minsi": "min({}, {})",
    "maxsi": "max({}, {})",
    "andi": "{} & {}",
    "ori": "{} | {}",
    "xori": "{} ^ {}",
}


class Nest:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.shape = self.random.randint(1, 13), self.random.randint(1, 45)
        self._names = (f"v{number}" for number in itertools.count())
        self._ir, self._python, self._depth = [], [], 1
        is_symbolic = self.random.random() < 0.3
        self._output = "memref<?x?xi32>" if is_symbolic else "memref<{}x{}xi32>".format(*self.shape)
        self._fill(*(self._dim(axis) for axis in range(2)))
        self.ir = "\n".join(
            [
                f"func.func @f(%a: {SOURCE}, %out: {self._output} {{tenfold.output}}) {{",
                *self._ir,
                "  func.return\n}",
            ]
        )

    def evaluate(self, source, output):
        """Only the low 16 bits of the elements are meaningful."""
        namespace = {}
        exec("\n".join(["def f(a, out):", *self._python]), namespace)
        namespace["f"](source.tolist(), output)

    def _line(self, ir, python="pass"):
        self._ir.append("  " * self._depth + ir)
        self._python.append("  " * self._depth + python)

    def _value(self, ir, python):
        name = next(self._names)
        self._line(f"%{name} = {ir}", f"{name} = {python}")
        return name

    @contextmanager
    def _region(self, ir, python, end="}"):
        self._line(f"{ir} {{", f"{python}:")
        self._depth += 1
        yield
        self._depth -= 1
        self._ir.append("  " * self._depth + end)

    def _named(self, value, type_="index"):
        if isinstance(value, str):
            return value
        return self._value(f"arith.constant {value} : {type_}", value)

    def _op(self, name, lhs, rhs, type_="index"):
        lhs, rhs = self._named(lhs, type_), self._named(rhs, type_)
        ir = f"arith.{name} %{lhs}, %{rhs} : {type_}"
        return self._value(ir, _ARITHMETIC[name].format(lhs, rhs))

    def _mod(self, lhs, rhs):
        return self._op("subi", lhs, self._op("muli", self._op("floordivsi", lhs, rhs), rhs))

    def _compare(self, predicate, lhs, rhs, type_="index"):
        rhs = self._named(rhs, type_)
        ir = f"arith.cmpi {predicate}, %{lhs}, %{rhs} : {type_}"
        return self._value(ir, f"{lhs} {_PREDICATES[predicate]} {rhs}")

    def _dim(self, axis):
        ir = f"memref.dim %out, %{self._named(axis)} : {self._output}"
        return self._value(ir, f"out.shape[{axis}]")

    @contextmanager
    def _loop(self, start, stop, kind="serial", step=1, init=None):
        start, stop, step = map(self._named, (start, stop, step))
        counter, carried, result = itertools.islice(self._names, 3)
        ir = f"scf.for %{counter} = %{start} to %{stop} step %{step}"
        if init is not None:
            self._python.append("  " * self._depth + f"{result} = {init}")
            ir = f"%{result} = {ir} iter_args(%{carried} = %{init}) -> (i32)"
        end = "}" if kind == "serial" else f'}} {{tenfold.loop = "{kind}"}}'
        with self._region(ir, f"for {counter} in range({start}, {stop}, {step})", end):
            if init is not None:
                self._python.append("  " * self._depth + f"{carried} = {result}")
            yield counter if init is None else (counter, carried, result)

    def _fill(self, rows, columns):
        kinds = iter(self._kinds())
        if self.random.random() < 0.25:
            with self._axis(self._op("muli", rows, columns), kinds, 2) as fused:
                self._store(self._op("floordivsi", fused, columns), self._mod(fused, columns))
        elif self.random.random() < 0.75:
            with self._axis(rows, kinds, 1) as i, self._axis(columns, kinds, 2) as j:
                self._store(i, j)
        else:
            with self._axis(columns, kinds, 1) as j, self._axis(rows, kinds, 1) as i:
                self._store(i, j)

    def _kinds(self):
        """For innermost parts. Only one is unrolled, so that nests stay small."""
        return self.random.choice(
            [("unroll", "vectorize"), ("serial", "vectorize"), ("vectorize", "serial")] * 2
            + [("vectorize", "unroll"), ("vectorize", "vectorize")]
        )

    @contextmanager
    def _axis(self, extent, kinds, most_splits, kind=None):
        kind = kind or next(kinds)
        if most_splits == 0 or (kind != "unroll" and self.random.random() < 0.2):
            with self._loop(0, extent, kind) as counter:
                yield counter
            return
        factor = self.random.choice((2, 3) if kind == "unroll" else (3, 4, 8, 8, 11, 16, 24))
        tiles = self._op("floordivsi", self._op("addi", extent, factor - 1), factor)
        with self._loop(0, tiles, self.random.choice(("serial", "serial", "parallel"))) as outer:
            first = self._op("muli", outer, factor)
            if self.random.random() < 0.7:
                left = self._op("minsi", factor, self._op("subi", extent, first))
                with self._axis(left, kinds, most_splits - 1, kind) as inner:
                    yield self._op("addi", first, inner)
                return
            with self._loop(0, factor, kind) as inner:
                index = self._op("addi", first, inner)
                inside = self._compare("slt", index, extent)
                with self._region(f"scf.if %{inside}", f"if {inside}"):
                    yield index

    def _store(self, i, j):
        element = self._element([i, j], 2)
        # Adding shows an iteration that runs twice.
        old = self._value(f"memref.load %out[%{i}, %{j}] : {self._output}", f"int(out[{i}, {j}])")
        new = self._op("addi", old, element, "i32")
        ir = f"memref.store %{new}, %out[%{i}, %{j}] : {self._output}"
        self._line(ir, f"out[{i}, {j}] = {new} & 0xFFFF")

    def _index(self, counters):
        index = self._named(self.random.randint(-3, 20))
        for counter in self.random.sample(counters, self.random.randint(1, 2)):
            if self.random.random() < 0.2:
                divisor = self.random.choice((2, 4, 5))
                if self.random.random() < 0.5:
                    counter = self._op("floordivsi", counter, divisor)
                else:
                    counter = self._mod(counter, divisor)
            weight = self.random.choice((1, 1, 1, 1, -1, 2, 3, 7))
            index = self._op("addi", index, self._op("muli", counter, weight))
        return index

    def _load(self, index):
        return self._value(f"memref.load %a[%{index}] : {SOURCE}", f"a[{index}]")

    def _branch(self, condition, then, otherwise):
        result = next(self._names)
        with self._region(f"%{result} = scf.if %{condition} -> (i32)", f"if {condition}"):
            self._yield(then(), result)
        with self._region("else", "else"):
            self._yield(otherwise(), result)
        return result

    def _yield(self, value, result):
        self._line(f"scf.yield %{value} : i32", f"{result} = {value}")

    def _element(self, counters, depth):
        leaves = [self._padded, self._padded, self._clamped, self._wrapped, self._cast]
        if depth == 0 or self.random.random() < 0.15:
            return self.random.choice(leaves)(counters)
        make = self.random.choice([self._combined, self._chosen, self._summed, self._buffered])
        return make(counters, lambda more=(): self._element([*counters, *more], depth - 1))

    def _padded(self, counters):
        index = self._index(counters)
        low, high = self._compare("sge", index, 0), self._compare("slt", index, SOURCE_SIZE)
        inside = self._op("andi", low, high, "i1")
        return self._branch(inside, lambda: self._load(index), lambda: self._named(7, "i32"))

    def _clamped(self, counters):
        low = self._op("maxsi", self._index(counters), 0)
        return self._load(self._op("minsi", low, SOURCE_SIZE - 1))

    def _wrapped(self, counters):
        """The elements of the source are themselves valid indices."""
        first = self._load(self._mod(self._index(counters), SOURCE_SIZE))
        return self._load(self._value(f"arith.index_cast %{first} : i32 to index", first))

    def _cast(self, counters):
        index = self._index(counters)
        return self._value(f"arith.index_cast %{index} : index to i32", index)

    def _combined(self, counters, part):
        return self._op(self.random.choice(("addi", "muli", "xori")), part(), part(), "i32")

    def _chosen(self, counters, part):
        predicate = self.random.choice(list(_PREDICATES))
        condition = self._compare(predicate, self._index(counters), self.random.randint(0, 40))
        if self.random.random() < 0.5:
            other = self._compare("slt", self._clamped(counters), 50, "i32")
            condition = self._op(self.random.choice(("andi", "ori")), condition, other, "i1")
        return self._branch(condition, part, part)

    def _summed(self, counters, part):
        start = self.random.choice((0, self.random.choice(counters)))
        stop = self.random.choice((3, self._op("addi", start, 3), self.random.choice(counters)))
        kind = "unroll" if stop == 3 and start == 0 else "serial"
        step, zero = self.random.choice((1, 1, 2)), self._named(0, "i32")
        with self._loop(start, stop, kind, step, zero) as (counter, total, result):
            self._yield(self._op("addi", total, part([counter]), "i32"), result)
        return result

    def _buffered(self, counters, part):
        type_ = "memref<1x3xi32>"
        buffer, zero = self._value(f"memref.alloc() : {type_}", "{}"), self._named(0)
        with self._loop(0, 3) as at:
            value = part([at])
            ir = f"memref.store %{value}, %{buffer}[%{zero}, %{at}] : {type_}"
            self._line(ir, f"{buffer}[{at}] = {value}")
        at = self._mod(self._index(counters), 3)
        result = self._value(f"memref.load %{buffer}[%{zero}, %{at}] : {type_}", f"{buffer}[{at}]")
        self._line(f"memref.dealloc %{buffer} : {type_}")
        return result
