"""The analyses as an expert writes them in Numba. A histogram is its underflow, 100 bins and its overflow."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from data import Array, Rows
from numba_loops import Loop

loop: Callable[[Loop], Loop] = numba.njit(nogil=True)
inline: Callable[[Loop], Loop] = numba.njit(inline="always")

BINS = 100
PI = np.float32(np.pi)


@inline
def add(counts: Array, x: float, low: float, high: float) -> None:
    counts[0 if x < low else 1 + int((x - low) / (high - low) * BINS) if x < high else BINS + 1] += 1


@inline
def store_vector(out: Array, n: int, pt: float, eta: float, phi: float, mass: float) -> None:
    z = pt * np.sinh(eta)
    out[n, 0], out[n, 1], out[n, 2] = pt * np.cos(phi), pt * np.sin(phi), z
    out[n, 3] = np.sqrt(pt * pt + z * z + mass * mass)


@inline
def mass_of(x: float, y: float, z: float, e: float) -> Any:
    return np.sqrt(np.maximum(e * e - x * x - y * y - z * z, np.float32(0)))


@inline
def pair_mass(p: Array, i: int, j: int) -> Any:
    return mass_of(p[i, 0] + p[j, 0], p[i, 1] + p[j, 1], p[i, 2] + p[j, 2], p[i, 3] + p[j, 3])


@loop
def longest(at: Array) -> int:
    most = 0
    for event in range(len(at) - 1):
        most = max(most, at[event + 1] - at[event])
    return most


@loop
def missing_energy(met: Array) -> Array:
    counts = np.zeros(BINS + 2, np.int64)
    for x in met:
        add(counts, x, 0.0, 2000.0)
    return counts


@loop
def all_jets(pt: Rows) -> Array:
    counts = np.zeros(BINS + 2, np.int64)
    for x in pt.values[pt.offsets[0] : pt.offsets[-1]]:
        add(counts, x, 15.0, 60.0)
    return counts


@loop
def central_jets(pt: Rows, eta: Rows) -> Array:
    counts = np.zeros(BINS + 2, np.int64)
    for i in range(pt.offsets[0], pt.offsets[-1]):
        if abs(eta.values[i]) < 1:
            add(counts, pt.values[i], 15.0, 60.0)
    return counts


@loop
def two_hard_jets(met: Array, pt: Rows) -> Array:
    counts = np.zeros(BINS + 2, np.int64)
    for event in range(len(met)):
        hard_count = 0
        for i in range(pt.offsets[event], pt.offsets[event + 1]):
            hard_count += pt.values[i] > 40
        if hard_count >= 2:
            add(counts, met[event], 0.0, 2000.0)
    return counts


@loop
def muon_pairs(met: Array, pt: Rows, eta: Rows, phi: Rows, mass: Rows, charge: Rows) -> Array:
    at = pt.offsets
    counts, p = np.zeros(BINS + 2, np.int64), np.empty((longest(at), 4), np.float32)
    for event in range(len(met)):
        start, n = at[event], at[event + 1] - at[event]
        if n < 2:
            continue
        for i in range(start, start + n):
            store_vector(p, i - start, pt.values[i], eta.values[i], phi.values[i], mass.values[i])
        found = False
        for i in range(n):
            for j in range(i + 1, n):
                found |= charge.values[start + i] != charge.values[start + j] and 60 < pair_mass(p, i, j) < 120
        if found:
            add(counts, met[event], 0.0, 2000.0)
    return counts


@loop
def jet_triples(pt: Rows, eta: Rows, phi: Rows, mass: Rows, btag: Rows) -> Array:
    at, tags = pt.offsets, btag.values
    counts, p = np.zeros((2, BINS + 2), np.int64), np.empty((longest(at), 4), np.float32)
    pt_counts, tag_counts = counts[0], counts[1]
    for event in range(len(at) - 1):
        start, n = at[event], at[event + 1] - at[event]
        if n < 3:
            continue
        for i in range(start, start + n):
            store_vector(p, i - start, pt.values[i], eta.values[i], phi.values[i], mass.values[i])
        nearest, a, b, c = np.float32(np.inf), 0, 1, 2
        for i in range(n):
            for j in range(i + 1, n):
                x, y, z, e = p[i, 0] + p[j, 0], p[i, 1] + p[j, 1], p[i, 2] + p[j, 2], p[i, 3] + p[j, 3]
                for k in range(j + 1, n):
                    distance = abs(mass_of(x + p[k, 0], y + p[k, 1], z + p[k, 2], e + p[k, 3]) - np.float32(172.5))
                    if distance < nearest:
                        nearest, a, b, c = distance, i, j, k
        add(pt_counts, np.sqrt((p[a, 0] + p[b, 0] + p[c, 0]) ** 2 + (p[a, 1] + p[b, 1] + p[c, 1]) ** 2), 15.0, 40.0)
        add(tag_counts, max(tags[start + a], tags[start + b], tags[start + c]), 0.0, 1.0)
    return counts


@inline
def is_near(leptons: tuple[Array, ...], event: int, jet_eta: float, jet_phi: float) -> bool:
    at, pt, eta, phi = leptons
    for i in range(at[event], at[event + 1]):
        turn = abs(jet_phi - phi[i])
        if pt[i] > 10 and (jet_eta - eta[i]) ** 2 + min(turn, PI + PI - turn) ** 2 < 0.16:
            return True
    return False


@loop
def sum_isolated(jets: tuple[Array, ...], electrons: tuple[Array, ...], muons: tuple[Array, ...]) -> Array:
    counts = np.zeros(BINS + 2, np.int64)
    at, pt, eta, phi = jets
    for event in range(len(at) - 1):
        total = np.float32(0)
        for i in range(at[event], at[event + 1]):
            if pt[i] > 30 and not (is_near(muons, event, eta[i], phi[i]) or is_near(electrons, event, eta[i], phi[i])):
                total += pt[i]
        if total > 0:
            add(counts, total, 15.0, 200.0)
    return counts


def collections(columns: tuple[Rows, ...], size: int) -> list[tuple[Array, ...]]:
    """For each `size` columns, their offsets and then their values."""
    return [(columns[at].offsets, *(x.values for x in columns[at : at + size])) for at in range(0, len(columns), size)]


def isolated_jets(*columns: Rows) -> Array:
    return sum_isolated(*collections(columns, 3))


@inline
def append_leptons(p: Array, n: int, leptons: tuple[Array, ...], event: int, flavour: int) -> int:
    at, pt, eta, phi, mass, charge = leptons
    for i in range(at[event], at[event + 1]):
        store_vector(p, n, pt[i], eta[i], phi[i], mass[i])
        p[n, 4], p[n, 5], p[n, 6] = pt[i], phi[i], charge[i] * flavour
        n += 1
    return n


@loop
def transverse_masses(met: Array, met_phi: Array, electrons: tuple[Array, ...], muons: tuple[Array, ...]) -> Array:
    counts, e, m = np.zeros(BINS + 2, np.int64), electrons[0], muons[0]
    p = np.empty((longest(e) + longest(m), 7), np.float32)  # x, y, z, energy, pt, phi, kind
    for event in range(len(met)):
        if e[event + 1] - e[event] + m[event + 1] - m[event] < 3:
            continue
        n = append_leptons(p, append_leptons(p, 0, electrons, event, 11), muons, event, 13)
        nearest, a, b = np.inf, -1, -1
        for i in range(n):
            for j in range(i + 1, n):
                if p[i, 6] == -p[j, 6] and abs(pair_mass(p, i, j) - 91.2) < nearest:
                    nearest, a, b = abs(pair_mass(p, i, j) - 91.2), i, j
        if a < 0:
            continue
        lead = -1
        for i in range(n):
            if i != a and i != b and (lead < 0 or p[i, 4] > p[lead, 4]):
                lead = i
        add(counts, np.sqrt(2 * p[lead, 4] * met[event] * (1 - np.cos(p[lead, 5] - met_phi[event]))), 15.0, 250.0)
    return counts


def third_lepton(met: Array, met_phi: Array, *columns: Rows) -> Array:
    return transverse_masses(met, met_phi, *collections(columns, 5))
