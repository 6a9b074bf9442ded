#!/usr/bin/env python3
"""Fits the Chebyshev series of the special functions, and writes them to series.def. Needs mpmath."""

import argparse
import sys
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import mpmath as mp
from mpmath import mpf as Real

OUTPUT = Path(__file__).resolve().parent.parent / "frontend" / "functions" / "special" / "series.def"
HEADER = """\
/* Written by tools/fit_series.py, which says what each series stands for.
 *
 * SERIES(name, the ends of its interval, how many terms float32 needs, the terms) */
"""
NODES = 64

mp.mp.prec = 160


@dataclass(frozen=True)
class Series:
    name: str
    goal: Callable[[Real], Real]
    low: float
    high: float


def of_log(function: Callable[[Real], Real]) -> Callable[[Real], Real]:
    return lambda u: function(mp.exp(u))


def of_inverse(function: Callable[[Real], Real]) -> Callable[[Real], Real]:
    return lambda u: function(1 / u)


def stirling_rest(x: Real) -> Real:
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def digamma_lag(x: Real) -> Real:
    return x * (mp.log(x) - mp.digamma(x))


def erfinv_middle(w: Real) -> Real:
    """erfinv(x) / x, where w is -log(1 - x^2)."""
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def erfinv_tail(v: Real) -> Real:
    """erfinv(x) / sqrt(v), where v is -log(1 - x)."""
    return mp.findroot(lambda y: mp.log(mp.erfc(y)) + v, mp.sqrt(v)) / mp.sqrt(v)


def erfcx_flattened(nearness: Real) -> Real:
    x = 4 / nearness - 4
    return (x + 0.5) * mp.exp(x * x) * mp.erfc(x)


def scaled_bessel(order: int, x: Real) -> Real:
    return mp.besseli(order, x) * mp.exp(-x)


ALL_SERIES = (
    Series("LOG_GAMMA_NEAR", of_log(lambda x: mp.loggamma(x) / ((x - 1) * (x - 2))), -0.75, 2.125),
    Series("LOG_GAMMA_FAR", lambda square: stirling_rest(1 / mp.sqrt(square)), 0, 1 / 64),
    Series("DIGAMMA_NEAR", of_log(digamma_lag), -0.75, 2.125),
    Series("DIGAMMA_FAR", of_inverse(digamma_lag), 0, 1 / 8),
    Series("ERFINV_MIDDLE", erfinv_middle, 0, 5),
    Series("ERFINV_TAIL", of_log(erfinv_tail), 1.625, 6.625),
    Series("ERFCX", erfcx_flattened, 0, 1),
    Series("I0_NEAR", lambda x: scaled_bessel(0, x) * (x + 1), 0, 8),
    Series("I0_FAR", of_inverse(lambda x: scaled_bessel(0, x) * mp.sqrt(x)), 0, 1 / 8),
    Series("I1_NEAR", lambda x: scaled_bessel(1, x) * (x + 1) / x, 0, 8),
    Series("I1_FAR", of_inverse(lambda x: scaled_bessel(1, x) * mp.sqrt(x)), 0, 1 / 8),
)


def row_of(series: Series) -> str:
    """Interpolates at Chebyshev's nodes, and keeps terms until the rest add up to under half an ulp."""
    angles = [mp.pi * (k + 0.5) / NODES for k in range(NODES)]
    values = [series.goal(series.low + (series.high - series.low) * (1 + mp.cos(angle)) / 2) for angle in angles]
    terms = [mp.fdot(values, [mp.cos(n * angle) for angle in angles]) * (2 if n else 1) / NODES for n in range(NODES)]
    least = min(map(abs, values))
    narrow, wide = (
        next(n for n in range(NODES - 8) if mp.fsum(terms[n:], absolute=True) < least / 2**digits)
        for digits in (24, 53)
    )
    fields = [series.name, series.low, series.high, narrow, *map(float, terms[:wide])]
    return textwrap.fill(
        f"SERIES({', '.join(map(str, fields))})", 120, subsequent_indent=" " * 7, break_on_hyphens=False
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="compare with the file instead of writing it")
    checks = parser.parse_args().check
    text = HEADER + "".join(f"{row_of(series)}\n" for series in ALL_SERIES)
    if checks:
        return int(OUTPUT.read_text() != text)
    OUTPUT.write_text(text)
    return 0


if __name__ == "__main__":
    sys.exit(main())
