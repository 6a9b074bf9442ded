"""The eight queries of the IRIS-HEP ADL benchmark, each from a million made-up collisions to a histogram."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from data import Array, Call, Data, M, Peer, Rows, Workload

SHARED = """def fill(x, low, high):
    return histogram(x, 100, range=(low, high)).hist

def four_vector(pt, eta, phi, mass):
    z = pt * sinh(eta)
    return stack((pt * cos(phi), pt * sin(phi), z, sqrt(pt * pt + z * z + mass * mass)), -1)

def mass_of(p):
    x, y, z, e = p.unbind(-1)
    return sqrt(clamp(e * e - x * x - y * y - z * z, min=0))

"""

# Each parameter names a column.
QUERIES = {
    "missing_energy": "def f(met_pt): return fill(met_pt, 0.0, 2000.0)",
    "all_jets": "def f(jet_pt): return fill(jet_pt, 15.0, 60.0)",
    "central_jets": "def f(jet_pt, jet_eta): return fill(jet_pt[abs(jet_eta) < 1], 15.0, 60.0)",
    "two_hard_jets": "def f(met_pt, jet_pt): return fill(met_pt[(jet_pt > 40).sum(1) >= 2], 0.0, 2000.0)",
    "muon_pairs": """def f(met_pt, mu_pt, mu_eta, mu_phi, mu_mass, mu_charge):
    mass = mass_of(combinations(four_vector(mu_pt, mu_eta, mu_phi, mu_mass), 2, dim=1).sum(2))
    opposite = combinations(mu_charge, 2, dim=1).sum(2) == 0
    return fill(met_pt[(opposite & (mass > 60) & (mass < 120)).any(1)], 0.0, 2000.0)""",
    "jet_triples": """def f(jet_pt, jet_eta, jet_phi, jet_mass, jet_btag):
    keep = lengths(jet_pt, 1) >= 3
    p = combinations(four_vector(jet_pt, jet_eta, jet_phi, jet_mass)[keep], 3, dim=1).sum(2)
    best = argmin(abs(mass_of(p) - 172.5), 1, keepdim=True)
    pt = gather(sqrt(p[:, :, 0] ** 2 + p[:, :, 1] ** 2), 1, best)
    btag = gather(combinations(jet_btag[keep], 3, dim=1).amax(2), 1, best)
    return fill(pt, 15.0, 40.0), fill(btag, 0.0, 1.0)""",
    "isolated_jets": """def f(jet_pt, jet_eta, jet_phi, e_pt, e_eta, e_phi, mu_pt, mu_eta, mu_phi):
    pt, eta, phi = cat((e_pt, mu_pt), 1), cat((e_eta, mu_eta), 1), cat((e_phi, mu_phi), 1)
    turn = abs(jet_phi[:, :, None] - phi[:, None, :])
    distance = (jet_eta[:, :, None] - eta[:, None, :]) ** 2 + minimum(turn, 2 * pi - turn) ** 2
    near = ((pt[:, None, :] > 10) & (distance < 0.16)).any(2)
    total = where((jet_pt > 30) & ~near, jet_pt, 0).sum(1)
    return fill(total[total > 0], 15.0, 200.0)""",
    "third_lepton": """def f(
    met_pt, met_phi, e_pt, e_eta, e_phi, e_mass, e_charge, mu_pt, mu_eta, mu_phi, mu_mass, mu_charge
):
    keep = lengths(e_pt, 1) + lengths(mu_pt, 1) >= 3

    def leptons(electrons, muons):
        return cat((electrons, muons), 1)[keep]

    pt, phi, kind = leptons(e_pt, mu_pt), leptons(e_phi, mu_phi), leptons(e_charge * 11, mu_charge * 13)
    p = four_vector(pt, leptons(e_eta, mu_eta), phi, leptons(e_mass, mu_mass))
    valid = combinations(kind, 2, dim=1).sum(2) == 0
    best = argmin(where(valid, abs(mass_of(combinations(p, 2, dim=1).sum(2)) - 91.2), inf), 1, keepdim=True)
    place = positions(pt, 1)
    pair = combinations(place, 2, dim=1)
    other = (place != gather(pair[:, :, 0], 1, best)) & (place != gather(pair[:, :, 1], 1, best))
    lead = argmax(where(other, pt, -1), 1, keepdim=True)
    turn = gather(phi, 1, lead)[:, 0] - met_phi[keep]
    return fill(sqrt(2 * gather(pt, 1, lead)[:, 0] * met_pt[keep] * (1 - cos(turn)))[valid.any(1)], 15.0, 250.0)""",
}

MEAN_COUNTS = {"jet": 3.2, "mu": 1.4, "e": 0.2}


def field(d: Data, name: str, count: int) -> Array:
    if name == "charge":
        return d.random.choice(np.array([-1, 1], np.int32), count)
    values = {
        "pt": lambda: 15 + d.random.exponential(20, count),
        "eta": lambda: d.random.normal(0, 1.5, count),
        "phi": lambda: d.random.uniform(-np.pi, np.pi, count),
        "mass": lambda: d.random.exponential(5, count),
        "btag": lambda: d.random.uniform(0, 1, count),
    }[name]()
    return values.astype(np.float32)


def columns(d: Data, source: str) -> list[Any]:
    count = d.scaled(M)
    offsets = {
        kind: np.concatenate([[0], np.cumsum(d.random.poisson(mean, count))]) for kind, mean in MEAN_COUNTS.items()
    }
    return [
        Rows(field(d, name, offsets[kind][-1]), offsets[kind]) if kind in offsets else field(d, name, count)
        for kind, name in re.findall(r"(\w+)_(\w+)", source.partition(")")[0])
    ]


def by_numba(query: str) -> Peer:
    """Each core fills histograms of its own from a share of the events."""

    def prepare(*inputs: Any) -> Call:
        from groups import numba_analyses

        count = len(inputs[0].offsets) - 1 if isinstance(inputs[0], Rows) else len(inputs[0])
        core_count = len(os.sched_getaffinity(0))
        pool = ThreadPoolExecutor(core_count)

        def fill_share(core: int) -> Array:
            first, end = count * core // core_count, count * (core + 1) // core_count
            share = [
                Rows(x.values, x.offsets[first : end + 1]) if isinstance(x, Rows) else x[first:end] for x in inputs
            ]
            return getattr(numba_analyses, query)(*share)

        return lambda: tuple(np.sum(list(pool.map(fill_share, range(core_count))), 0).reshape(-1, 102)[:, 1:-1])

    return prepare


def analysis(name: str, source: str) -> Workload:
    return Workload("analyses", SHARED + source, lambda d: columns(d, source), peers={"numba": by_numba(name)})


WORKLOADS = {name: analysis(name, source) for name, source in QUERIES.items()}
