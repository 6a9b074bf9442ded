"""A particle-physics selection: the mass of each pair of opposite-charge muons in a collision, where the Z boson shows.

Each column has a row for each event and an item for each muon. Usage: python dimuon.py [PICTURE]
"""

import sys
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

import serrate as sr


class Muons(NamedTuple):
    pt: sr.Tensor  # momentum across the beam, in GeV
    eta: sr.Tensor  # pseudorapidity
    phi: sr.Tensor  # angle around the beam
    charge: sr.Tensor


def pairs(muons: Muons) -> tuple[sr.Tensor, sr.Tensor]:
    """The mass of every pair in each event, as [events, ragged, ragged], and which pairs to keep."""
    a = Muons(*(column[:, :, None] for column in muons))
    b = Muons(*(column[:, None, :] for column in muons))
    mass = sr.sqrt(2 * a.pt * b.pt * (sr.cosh(a.eta - b.eta) - sr.cos(a.phi - b.phi)))
    is_good = (muons.pt > 20) & (muons.eta.abs() < 2.4)
    return mass, is_good[:, :, None] & is_good[:, None, :] & (a.charge > b.charge)


@sr.jit
def pair_masses(muons: Muons) -> sr.Tensor:
    mass, keep = pairs(muons)
    return mass[keep]


@sr.jit
def count_events(muons: Muons, low: float, high: float) -> sr.Tensor:
    """How many events have a pair in the window. No pair is stored."""
    mass, keep = pairs(muons)
    return (keep & (mass > low) & (mass < high)).any((1, 2)).sum()


def make_data(events: int = 100_000) -> Muons:
    """Made-up events: stray muons, and in a fifth of the events the two from a Z boson's decay."""
    random = np.random.default_rng(0)
    has_z = random.random(events) < 0.2
    lengths = random.poisson(1.5, events) + 2 * has_z
    count = lengths.sum()
    pt, eta = 3 + random.exponential(20, count), random.normal(0, 1.3, count)
    phi, charge = random.uniform(-np.pi, np.pi, count), random.choice([-1, 1], count)

    a = (lengths.cumsum() - lengths)[has_z]
    b = a + 1
    mass = abs(91.19 + 1.25 * random.standard_cauchy(len(a)) + random.normal(0, 1.5, len(a)))
    pt[a] = pt[b] = mass / (2 * np.cosh((eta[a] - eta[b]) / 2))
    phi[b], charge[b] = phi[a] - np.copysign(np.pi, phi[a]), -charge[a]
    columns = (pt.astype(np.float32), eta.astype(np.float32), phi.astype(np.float32), charge.astype(np.int8))
    return Muons(*(sr.ragged(column, lengths=lengths) for column in columns))


def plot(masses: sr.Tensor) -> Figure:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.hist(masses.numpy(), bins=range(0, 202, 2), histtype="stepfilled")
    axes.set(title="Opposite-charge muon pairs (made-up events)", xlim=(0, 200))
    axes.set(xlabel="Pair mass (GeV)", ylabel="Pairs per 2 GeV")
    return figure


def main(picture: str = "dimuon.png") -> None:
    muons = make_data()
    print(f"{count_events(muons, 60.0, 120.0).item()} of {len(muons.pt)} events have a pair of 60 to 120 GeV")
    plot(pair_masses(muons)).savefig(picture)
    print(f"Wrote {picture}")


if __name__ == "__main__":
    main(*sys.argv[1:])
