"""Random chains of index maps over long vectors, whose arithmetic is far beyond 32 bits."""

from tests.fuzz.formulas import Tensor
from tests.fuzz.indices import Extent
from tests.fuzz.programs import Operation, Program

SIZES = [1009, 46_349, 65_536, 100_000, 100_003]
MAPS = [
    "{i} * {i} % {n}",
    "{i} * {i} // {n}",
    "{i} * ({i} + 1) // 2 % {n}",
    "{i} * {m} % {n}",
    "{i} * {m} // {n}",
    "{i} * 44100 // 48000",
    "({i} * 65521 - 19991 * {m}) % {n}",
    "({i} * 40503 >> 5) % {n}",
    "te.min({i} * {i} // {m}, {n} - 1)",
    "({n} - 1 - {i})",
]
"""Each takes `0..n` into itself, given `0 < m <= n`. In a subscript none wraps, even as int32."""
HASHES = ["({i} * 1103515245 + 12345)", "({i} * 1103515245 >> 7)", "({i} * 2147483629)"]
"""Exact as int64. As int32 they wrap, as they would in C."""


def random_permutations(random):
    program = Program(long=True)
    n, m = _sizes(random, program)
    tensors = [Tensor("A", [n], random.choice(["int32", "int8", "float32"]), 20)]
    program.lines.append(f"A = te.placeholder(({n.text},), {tensors[0].dtype!r}, name='A')")
    program.operations.append(Operation("input", tensors[:]))
    for name in "BCDE"[: random.choice([1, 2, 2, 2, 3, 4])]:
        source, reduced = tensors[-1], []
        subscript = _subscript(random, n, m)
        if random.random() < 0.12:
            reduced = [Extent.of(3)]
            far = f"({subscript} + k0.astype('int64') * 4000000007) % {n.text}"
            body = [
                "k0 = te.reduce_axis((0, 3), name='k0')",
                f"return te.sum({source.name}[{far}], axis=k0)",
            ]
        elif random.random() < 0.12:
            sides = f"{source.name}[{subscript}], {source.name}[i0]"
            body = [f"return te.if_then_else(i0 * i0 < {m.text} * 20011, {sides})"]
        else:
            body = [f"return {source.name}[{subscript}]"]
        tensors.append(Tensor(name, [n], source.dtype, 20))
        program.declare(["i0"], body, tensors[-1:], {(source.name, "term")}, reduced)
    program.outputs = tensors[-1:]
    return program


def _sizes(random, program):
    if random.random() < 0.5:
        size = random.choice(SIZES)
        return Extent.of(size), Extent.of(random.randint(size // 2, size))
    lengths = (random.choice([1, 2, 7]), random.choice(SIZES[:2]), random.choice(SIZES[2:]))
    parts = tuple(random.randint((length + 1) // 2, length) for length in lengths)
    program.sizes += [Extent("n", lengths), Extent("m", parts)]
    program.lines += [
        f"{name} = te.{random.choice(['var', 'size_var'])}({name!r})" for name in "nm"
    ]
    return program.sizes


def _subscript(random, n, m):
    """One map, or two in one formula."""
    wide = random.random() < 0.5
    if not wide and random.random() < 0.2:
        product, shift = random.choice(
            [("i0 * 1103515245 + 12345", ""), ("i0 * 1103515245", " >> 7")]
        )
        return f"(wrapped({product}){shift}) % {n.text}"
    text = "i0.astype('int64')" if wide else "i0"
    maps = [*MAPS, *(f"{each} % {{n}}" for each in HASHES * 2)] if wide else MAPS
    for _ in range(random.choice([1, 1, 2])):
        text = f"({random.choice(maps).format(i=text, n=n.text, m=m.text)})"
    return text
