"""Derives the fitted polynomials of tenfold/passes/native/.

Each one for float32 minimises the largest relative error of its function's result, by Lawson's
iteratively reweighted least squares. Coefficients are rounded to float32 from the lowest degree up,
and the rest are fitted again each time, so that they make up for the rounding.

    python tools/fit_math.py
"""

import math
from decimal import Decimal, getcontext

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def nodes(low: float, high: float, count: int = 2000) -> Array:
    """Chebyshev nodes. An even count keeps the middle of a symmetric range, 0, out."""
    return (low + high) / 2 + (high - low) / 2 * np.cos(np.pi * (np.arange(count) + 0.5) / count)


def minimax(basis: Array, wanted: Array) -> Array:
    """The `c` that minimises `max(abs(basis @ c - wanted))`."""
    emphasis = np.ones_like(wanted)
    scale = np.abs(basis).max(axis=0)
    solution = np.zeros_like(scale)
    for _ in range(300):
        root = np.sqrt(emphasis)
        solution = np.linalg.lstsq(basis / scale * root[:, None], wanted * root)[0] / scale
        emphasis *= np.abs(basis @ solution - wanted)
        emphasis /= emphasis.max()
    return solution


def fit(name: str, x: Array, wanted: Array, weight: Array, powers: range) -> None:
    """Prints coefficients of `x ** powers` whose sum is closest to `wanted` under `weight`."""
    basis = x[:, None] ** np.array(powers) * weight[:, None]
    rest = wanted * weight
    coefficients = []
    for column in range(len(powers)):
        coefficients.append(np.float32(minimax(basis[:, column:], rest)[0]))
        rest = rest - float(coefficients[-1]) * basis[:, column]
    print(f"{name} = ({', '.join(map(str, coefficients))})  # error {np.abs(rest).max():.1e}")


def interpolate_erfc(count: int = 18) -> None:
    """Prints the polynomial in `t = (x - 2.5) / (x + 2.5)` for `exp(x * x) * erfc(x)` in float64.

    It goes through the Chebyshev nodes of x from 1 to 6, which is close enough to the minimax.
    """
    getcontext().prec = 60
    places = list(map(Decimal, nodes(-3 / 7, 7 / 17, count)))
    root_pi = Decimal("3.14159265358979323846264338327950288419716939937510582").sqrt()
    values = []
    for x in (Decimal("2.5") * (1 + t) / (1 - t) for t in places):
        term, total = 2 * x / root_pi, (x * x).exp()
        for k in range(400):  # The series of exp(x * x) * erf(x).
            total, term = total - term, term * 2 * x * x / (2 * k + 3)
        values.append(total)
    for order in range(1, count):  # Newton's divided differences.
        for n in reversed(range(order, count)):
            values[n] = (values[n] - values[n - 1]) / (places[n] - places[n - order])
    for order in reversed(range(count - 1)):
        for n in range(order, count - 1):
            values[n] -= places[order] * values[n + 1]
    print(f"_ERFC = {tuple(map(float, values))}")


def main() -> None:
    r = nodes(-0.3467, 0.3467)  # ln(2) / 2, and a little for the rounding of x / ln(2).
    fit("_EXP", r, np.expm1(r), 1 / np.exp(r), range(1, 6))
    fit("_EXPM1", r, np.expm1(r) - r, 1 / np.expm1(r), range(2, 7))

    f = nodes(math.sqrt(0.5) - 1, math.sqrt(2) - 1)
    fit("_LOG", f, np.log1p(f) - f, 1 / np.log1p(f), range(2, 10))
    for name, base, head in (("_LOG2", 2, 1.0), ("_LOG10", 10, 0.5)):
        logarithm = np.log1p(f) / math.log(base)
        fit(name, f, logarithm - head * f, 1 / logarithm, range(1, 10))

    a = nodes(0, 4)
    erf, erfc = np.vectorize(math.erf)(a), np.vectorize(math.erfc)(a)
    fit("_ERF", a, np.log(erfc) + a, erfc / erf, range(1, 9))
    interpolate_erfc()


if __name__ == "__main__":
    main()
