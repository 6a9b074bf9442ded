"""An analysis from Parquet to a plot: the masses of opposite-charge muon pairs in collisions, where the Z boson shows.

Usage: python dimuon.py [PICTURE [EVENTS.parquet]]

The file has a row for each event, and CMS's columns Muon_pt (momentum across the beam, in GeV), Muon_eta
(pseudorapidity), Muon_phi (angle around the beam) and Muon_charge, each a list with an item for each muon.
Without one, the events are made up.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from matplotlib.figure import Figure

import serrate as sr

COLUMNS = ["Muon_pt", "Muon_eta", "Muon_phi", "Muon_charge"]
BINS, HIGHEST_MASS = 100, 200.0


def pairs(events: sr.Record) -> tuple[sr.Tensor, sr.Tensor]:
    """The mass of every pair in each event, as [events, ragged], and which pairs to keep."""
    pt, eta, phi, charge = (sr.combinations(events[name], 2, dim=1) for name in COLUMNS)
    mass = sr.sqrt(2 * pt.prod(2) * (sr.cosh(eta[..., 0] - eta[..., 1]) - sr.cos(phi[..., 0] - phi[..., 1])))
    return mass, ((pt > 20) & (eta.abs() < 2.4)).all(2) & (charge.sum(2) == 0)


@sr.jit
def count_events(events: sr.Record, low: float, high: float) -> sr.Tensor:
    """How many events have a pair in the window. No pair is stored."""
    mass, keep = pairs(events)
    return (keep & (mass > low) & (mass < high)).any(1).sum()


@sr.jit
def count_by_mass(events: sr.Record) -> sr.Tensor:
    mass, keep = pairs(events)
    return sr.histc(mass[keep], BINS, 0.0, HIGHEST_MASS).long()


def analyse(path: Path) -> tuple[int, sr.Tensor]:
    """The events near the Z boson's mass, and the histogram. A file of any size is read a batch at a time."""
    near_z, counts = 0, sr.zeros(BINS, dtype=sr.int64)
    for events in pq.ParquetFile(path).iter_batches(columns=COLUMNS):
        near_z += count_events(events, 60.0, 120.0).item()
        counts += count_by_mass(events)
    return near_z, counts


def make_data(events: int = 100_000) -> pa.Table:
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
    return pa.table([sr.ragged(column, lengths=lengths).arrow() for column in columns], COLUMNS)


def plot(counts: sr.Tensor) -> Figure:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.stairs(counts.numpy(), np.linspace(0, HIGHEST_MASS, BINS + 1), fill=True)
    axes.set(title="Opposite-charge muon pairs", xlim=(0, HIGHEST_MASS))
    axes.set(xlabel="Pair mass (GeV)", ylabel=f"Pairs per {HIGHEST_MASS / BINS:g} GeV")
    return figure


def main(picture: str = "dimuon.png", events: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(events) if events else Path(folder, "made_up.parquet")
        if not events:
            pq.write_table(make_data(), path)
        near_z, counts = analyse(path)
    print(f"{near_z} events in {path.name} have a pair of 60 to 120 GeV")
    plot(counts).savefig(picture)
    print(f"Wrote {picture}")


if __name__ == "__main__":
    main(*sys.argv[1:])
