"""The examples, against loops over rows in float64 that use nothing of Serrate's."""

import collections
import itertools
import math
import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib.image
import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
import torch.nn.functional as F

EXAMPLES = Path(__file__).parents[2] / "examples"


def load(name):
    return SimpleNamespace(**runpy.run_path(EXAMPLES / f"{name}.py"))


def rows(ragged):
    return ragged.values().torch().split(ragged.offsets().torch().diff().tolist())


def assert_close(actual, expected):
    torch.testing.assert_close(actual.torch().double(), expected.double(), rtol=1e-5, atol=1e-6)


def test_recommender():
    example = load("recommender")
    table, history, candidate = example.make_data()
    weights = table.torch().double()
    assert min(map(len, rows(history))) == 0 and max(map(len, rows(history))) > 20

    bags = F.embedding_bag(history.values().torch(), weights, history.offsets().torch()[:-1], mode="mean")
    assert_close(example.mean_pool(table, history), bags)

    fits = [weights[ids[-20:]] @ weights[item] for ids, item in zip(rows(history), candidate.tolist(), strict=True)]
    assert_close(example.score(table, history, candidate, 20), torch.stack([fit.softmax(0) @ fit for fit in fits]))


def test_train_recommender():
    example = load("train_recommender")
    torch.manual_seed(0)
    model, (history, candidate, _) = example.Recommender().eval(), example.make_batch(50)
    fits = [model.table[ids] @ model.table[item] for ids, item in zip(rows(history), candidate, strict=True)]
    got, expected = model(history, candidate), torch.stack([fit.softmax(0) @ fit for fit in fits]) + model.bias
    torch.testing.assert_close(*(torch.autograd.grad(y.exp().sum(), [*model.parameters()]) for y in (got, expected)))
    assert example.accuracy(model) < 0.6
    example.train(model)
    assert example.accuracy(model) > 0.9


def four_momentum(pt, eta, phi):
    return np.array([pt * math.cosh(eta), pt * math.cos(phi), pt * math.sin(phi), pt * math.sinh(eta)])


def masses_in_event(*columns):
    good = [
        (four_momentum(pt, eta, phi), q) for pt, eta, phi, q in zip(*columns, strict=True) if pt > 20 and abs(eta) < 2.4
    ]
    sums = [p + r for (p, p_charge), (r, r_charge) in itertools.product(good, good) if (p_charge, r_charge) == (1, -1)]
    return [math.sqrt(total[0] ** 2 - total[1:] @ total[1:]) for total in sums]


def test_dimuon(tmp_path):
    example = load("dimuon")
    table = example.make_data(5000)
    pq.write_table(table, tmp_path / "events.parquet", row_group_size=2000)
    events = [masses_in_event(*event.values()) for event in table.to_pylist()]
    near_z, counts = example.analyse(tmp_path / "events.parquet")
    assert near_z == sum(any(60 < mass < 120 for mass in event) for event in events)
    assert counts.tolist() == np.histogram(list(itertools.chain(*events)), 100, (0, 200))[0].tolist()

    (outline,) = example.plot(counts).axes[0].patches
    heights, edges, _ = outline.get_data()
    assert edges[heights.argmax()] == 90


def test_click_log(python, tmp_path):
    example = load("click_log")
    days = [pq.read_table(path) for path in example.write_log(tmp_path)]
    by_user = collections.defaultdict(list)
    for click in itertools.chain(*(day.to_pylist() for day in days)):
        by_user[click["user"]].append((click["time"], click["spent"]))
    wanted = []
    for user, clicks in sorted(by_user.items()):
        times, spent = zip(*sorted(clicks), strict=True)
        sessions = 1 + sum(later - earlier > 1800 for earlier, later in itertools.pairwise(times))
        wanted.append({"user": user, "clicks": len(times), "sessions": sessions, "spent": sum(spent)})
    assert example.summarise_parts(days).to_pylist() == wanted

    line = f"{len(wanted)} users had {sum(user['sessions'] for user in wanted)} sessions"
    assert python((EXAMPLES / "click_log.py").read_text()) == f"Here: {line}\nOn the cluster: {line}"


def test_graph_attention():
    example = load("graph_attention")
    neighbours, features, attention = example.make_data()
    h, (to_target, to_source) = features.torch().double(), attention.torch().double()
    is_edge = torch.zeros(len(h), len(h), dtype=torch.bool)
    for node, sources in enumerate(rows(neighbours)):
        is_edge[node, sources] = True
    assert not is_edge.any(1).all()

    scores = F.leaky_relu((h @ to_target)[:, None] + h @ to_source, 0.2).masked_fill(~is_edge, -math.inf)
    assert_close(example.layer(neighbours, features, attention), scores.softmax(1).nan_to_num() @ h)


def test_packed_sequences():
    example = load("packed_sequences")
    logits, tokens, rewards = example.make_data()
    losses = [
        F.cross_entropy(steps[:-1].double(), targets[1:], reduction="sum")
        for steps, targets in zip(rows(logits), rows(tokens), strict=True)
    ]
    assert_close(example.sequence_log_probs(logits, tokens), -torch.stack(losses))

    returns = [
        row[at:].double() @ 0.99 ** torch.arange(len(row) - at).double()
        for row in rows(rewards)
        for at in range(len(row))
    ]
    assert_close(example.discounted_returns(rewards, 0.99).values(), torch.stack(returns))


def as_torch_layer(encoder, number):
    def both(ours, theirs):
        return {ours + end: encoder.weights[f"encoder.layer.{number}.{theirs}.{end}"] for end in ("weight", "bias")}

    parts = [both("self_attn.in_proj_", f"attention.self.{part}") for part in ("query", "key", "value")]
    state = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
    state |= both("self_attn.out_proj.", "attention.output.dense") | both("norm1.", "attention.output.LayerNorm")
    state |= (
        both("linear1.", "intermediate.dense") | both("linear2.", "output.dense") | both("norm2.", "output.LayerNorm")
    )
    layer = torch.nn.TransformerEncoderLayer(64, encoder.head_count, 256, 0, "gelu", 1e-12, dtype=torch.float64)
    layer.load_state_dict(state)
    return layer


def test_encoder():
    example = load("encoder")
    encoder, tokens = example.made_up()
    words, places, types, scale, shift = (
        weight.double() for name, weight in encoder.weights.items() if name.startswith("embeddings")
    )
    layers = torch.nn.Sequential(*(as_torch_layer(encoder, number) for number in range(encoder.layer_count)))
    embedded = [F.layer_norm(words[row] + places[: len(row)] + types[0], [64], scale, shift, 1e-12) for row in tokens]
    expected = F.normalize(torch.stack([layers(x).mean(0) for x in embedded])).detach()
    kernel, ragged = example.sr.jit(encoder.encode), example.sr.nested_tensor(tokens)
    assert_close(kernel(ragged), expected)
    assert "repeats stage" in kernel.explain(ragged, stage="loops")


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("recommender", "pooled to (1000, 32)"),
        ("graph_attention", "2000 nodes"),
        ("packed_sequences", "log-probabilities"),
        ("encoder", "1.00  A cat"),
    ],
)
def test_an_example_runs_as_a_script(python, name, printed):
    assert printed in python((EXAMPLES / f"{name}.py").read_text())


def test_the_histogram_is_saved(python, tmp_path):
    assert python((EXAMPLES / "dimuon.py").read_text(), "mass.png").endswith("Wrote mass.png")
    assert matplotlib.image.imread(tmp_path / "mass.png").shape[:2] == (400, 700)
