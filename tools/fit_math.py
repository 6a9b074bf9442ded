#!/usr/bin/env python3
"""Fits the polynomials of the inline math functions, and writes codegen/math/coefficients.c. Needs mpmath."""

import argparse
import itertools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import mpmath as mp
from mpmath import mpf as Real

OUTPUT = Path(__file__).resolve().parent.parent / "codegen" / "math" / "coefficients.c"
GRID_POINTS = 400
MAX_EXCHANGES = 30

mp.mp.prec = 400

Function = Callable[[Real], Real]


@dataclass(frozen=True)
class Format:
    name: str
    precision: int
    exponent_bits: int
    turn_bits: int  # of the count of quarter turns that sin and cos reduce without FMA
    turn_parts: int  # into which they cut pi / 2 to do so

    def round(self, value: Real) -> Real:
        return mp.fadd(value, 0, prec=self.precision)


FORMATS = (Format("float32", 24, 8, 12, 5), Format("float64", 53, 11, 20, 4))


@dataclass(frozen=True)
class Fit:
    """A polynomial P for `goal` on an interval. An error in P, times `weight`, is the result's relative error."""

    name: str
    goal: Function
    weight: Function
    interval: tuple[Real, Real]
    terms: tuple[int, int]  # for each format; zero where it is not used


def odd_fit(name: str, function: Function, limit: Real, terms: tuple[int, int]) -> Fit:
    """function(x) = x + x^3 P(x^2), for |x| up to `limit`."""

    def ratio(square: Real) -> Real:
        return function(mp.sqrt(square)) / mp.sqrt(square)

    return Fit(name, lambda s: (ratio(s) - 1) / s, lambda s: s / ratio(s), (Real(0), limit**2), terms)


def erf_fit(limit: Real, terms: tuple[int, int]) -> Fit:
    """The weight has a floor, so that erf has reached exactly 1 by `limit`."""
    floor = 16 * mp.erfc(limit)
    return Fit(
        "erf",
        lambda a: -mp.log(mp.erfc(a)) / a - 1,
        lambda a: a * max(mp.erfc(a), floor) / mp.erf(a),
        (Real(0), limit),
        terms,
    )


def erfc_fit(limit: Real, centre: Real, terms: tuple[int, int]) -> Fit:
    """Many terms would be large and cancel, unless the polynomial is in t less a `centre`."""

    def goal(u: Real) -> Real:
        t = u + centre
        a = 2 * t / (1 - t)
        return (mp.log(mp.erfc(a) * (1 + a)) + a * a) / t

    return Fit("erfc", goal, lambda u: u + centre, (-centre, limit / (limit + 2) - centre), terms)


# Reduced arguments overshoot a little, since the multiple to take away comes from a rounded product.
HALF_LN2 = mp.ln2 / 2 * 1.001
LOG_INTERVAL = (Real(-0.25), Real(0.5))
EIGHTH_TURN = mp.pi / 4 * 1.02
EXP2 = Fit("exp2", lambda r: (2**r - 1) / r, lambda r: abs(r) / 2**r, (Real(-0.5), Real(0.5)), (5, 11))

FITS = (
    Fit("exp", lambda r: (mp.expm1(r) - r) / r**2, lambda r: r**2 / abs(mp.expm1(r)), (-HALF_LN2, HALF_LN2), (5, 10)),
    EXP2,
    Fit("log", lambda f: (mp.log1p(f) - f) / f**2, lambda f: f**2 / abs(mp.log1p(f)), LOG_INTERVAL, (8, 20)),
    Fit("pow_log2", lambda f: mp.log(1 + f, 2) / f, lambda f: f / mp.log(1 + f, 2), LOG_INTERVAL, (0, 13)),
    replace(EXP2, name="pow_exp2", terms=(0, 6)),
    Fit(
        "atanh",
        lambda s: (mp.atanh(mp.sqrt(s)) / mp.sqrt(s) - 1 - s / 3) / s**2,
        lambda s: s**2,
        (Real(0), Real(0.04)),
        (0, 9),
    ),
    odd_fit("sinh", mp.sinh, Real(1), (3, 6)),
    odd_fit("sin", mp.sin, EIGHTH_TURN, (3, 6)),
    Fit(
        "cos",
        lambda s: (mp.cos(mp.sqrt(s)) - 1) / s,
        lambda s: s / mp.cos(mp.sqrt(s)),
        (Real(0), EIGHTH_TURN**2),
        (3, 6),
    ),
    odd_fit("tan", mp.tan, EIGHTH_TURN, (7, 15)),
    odd_fit("asin", mp.asin, Real(0.5), (5, 12)),
    odd_fit("atan", mp.atan, Real(1), (8, 19)),
    erf_fit(Real(4), (8, 0)),
    erf_fit(Real(6), (0, 23)),
    erfc_fit(Real(10.25), Real(0), (10, 0)),
    erfc_fit(Real(27.5), Real(0.5), (0, 24)),
)


@dataclass(frozen=True)
class Sample:
    x: Real
    goal: Real
    weight: Real

    def error(self, coefficients: list[Real]) -> Real:
        return self.weight * (mp.polyval(coefficients[::-1], self.x) - self.goal)


def alternating_peaks(errors: list[Real], count: int) -> list[int]:
    """Where the error peaks between changes of sign, less the smallest if there are more than `count`."""
    runs = itertools.groupby(range(len(errors)), key=lambda i: errors[i] > 0)
    peaks = [max(run, key=lambda i: abs(errors[i])) for _, run in runs]
    while len(peaks) > count:
        sizes = [abs(errors[i]) for i in peaks]
        least = sizes.index(min(sizes))
        if 0 < least < len(peaks) - 1 and len(peaks) > count + 1:
            first = least - 1 if sizes[least - 1] < sizes[least + 1] else least
            del peaks[first : first + 2]
        else:
            del peaks[0 if sizes[0] < sizes[-1] else -1]
    return peaks


def minimax(samples: list[Sample], terms: int) -> list[Real]:
    """Remez's exchange, over the samples."""
    nodes = [(2 * i + 1) * len(samples) // (2 * terms + 2) for i in range(terms + 1)]
    for _ in range(MAX_EXCHANGES):
        chosen = [samples[i] for i in nodes]
        rows = [[s.x**k for k in range(terms)] + [(-1) ** i / s.weight] for i, s in enumerate(chosen)]
        coefficients = list(mp.lu_solve(rows, [s.goal for s in chosen]))[:terms]
        peaks = alternating_peaks([s.error(coefficients) for s in samples], terms + 1)
        if peaks == nodes or len(peaks) <= terms:
            break
        nodes = peaks
    return coefficients


def solve(fit: Fit, terms: int, number: Format) -> tuple[list[Real], Real]:
    """Rounds one coefficient at a time, refitting the rest to make up for it. Also gives the worst relative error."""
    low, high = fit.interval
    grid = [low + (high - low) * mp.sin(mp.pi * (i + 0.5) / (2 * GRID_POINTS)) ** 2 for i in range(GRID_POINTS)]
    samples = [Sample(x, fit.goal(x), fit.weight(x)) for x in grid]
    rest = samples
    coefficients: list[Real] = []
    for left in range(terms, 0, -1):
        lowest = number.round(minimax(rest, left)[0])
        coefficients.append(lowest)
        rest = [Sample(s.x, (s.goal - lowest) / s.x, s.weight * abs(s.x)) for s in rest]
    return coefficients, max(abs(s.error(coefficients)) for s in samples)


def split(value: Real, count: int, bits: int, number: Format) -> list[Real]:
    """Positive parts that add up to `value`. All but the last have at most `bits` bits."""
    parts: list[Real] = []
    for _ in range(count - 1):
        parts.append(mp.fadd(value - sum(parts), 0, prec=bits, rounding="d"))
    return [*parts, number.round(value - sum(parts))]


def literal(value: Real) -> str:
    digits, exponent = float(value).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}"


def series(name: str, values: list[Real]) -> Iterator[str]:
    yield f"    .{name} = {{{len(values)}, (const double[]){{"
    for first in range(0, len(values), 4):
        yield "        " + " ".join(literal(value) + "," for value in values[first : first + 4])
    yield "    }},"


def table(index: int, number: Format) -> Iterator[str]:
    yield f"const math_format math_{number.name} = {{"
    yield f"    .fraction_bits = {number.precision - 1},"
    yield f"    .exponent_bias = {2 ** (number.exponent_bits - 1) - 1},"
    yield f"    .short_turn_bits = {number.turn_bits},"
    beside_exponent = number.precision - number.exponent_bits - 1
    yield from series("ln2", split(mp.ln2, 2, beside_exponent, number))
    yield from series("log10_2", split(mp.log10(2), 2, beside_exponent, number))
    yield from series("quarter_turn", split(mp.pi / 2, 3, number.precision, number))
    yield from series(
        "short_quarter_turn", split(mp.pi / 2, number.turn_parts, number.precision - number.turn_bits, number)
    )
    for fit in FITS:
        if fit.terms[index]:
            coefficients, error = solve(fit, fit.terms[index], number)
            yield f"    /* Relative error 2^{float(mp.log(error, 2)):.1f}. */"
            yield from series(fit.name, coefficients)
    yield "};"


def source() -> str:
    lines = [
        "/* The constants of the inline math functions. Written by tools/fit_math.py: change that, not this. */",
        '#include "codegen/math/coefficients.h"',
        "",
        "/* clang-format off */",
    ]
    for index, number in enumerate(FORMATS):
        lines += ["", *table(index, number)]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if the file is out of date")
    if not parser.parse_args().check:
        OUTPUT.write_text(source())
    elif OUTPUT.read_text() != source():
        sys.exit(f"{OUTPUT} is out of date")


if __name__ == "__main__":
    main()
