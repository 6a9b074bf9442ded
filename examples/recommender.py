"""A recommender's pooling: each user's history of item ids, of any length, becomes one vector.

The look-up is fused into the pooling, so the embeddings of the histories are never gathered in memory.
"""

import numpy as np

import serrate as sr


@sr.jit
def mean_pool(table: sr.Tensor, history: sr.Tensor) -> sr.Tensor:
    """What PyTorch's EmbeddingBag gives: the mean embedding, and zero for a user with no history."""
    return table[history].sum(1) / sr.lengths(history, 1).clamp(min=1)[:, None]


@sr.jit
def score(table: sr.Tensor, history: sr.Tensor, candidate: sr.Tensor, recent: int) -> sr.Tensor:
    """How well each user's candidate fits their recent items, with most weight on those that resemble it."""
    items = table[history[:, -recent:]]  # [users, ragged, width]
    query = table[candidate]  # [users, width]
    weight = sr.softmax((items * query[:, None]).sum(2, keepdim=True), 1)
    return ((weight * items).sum(1) * query).sum(1)


def make_data(users: int = 1000, items: int = 5000, width: int = 32) -> tuple[sr.Tensor, sr.Tensor, sr.Tensor]:
    """A made-up table, histories that are mostly short, and a candidate for each user."""
    random = np.random.default_rng(0)
    table = random.normal(0, width**-0.5, (items, width)).astype(np.float32)
    lengths = random.geometric(1 / 30, users) - 1
    history = sr.ragged(random.integers(items, size=lengths.sum()), lengths=lengths)
    return sr.from_dlpack(table), history, sr.from_dlpack(random.integers(items, size=users))


def main() -> None:
    table, history, candidate = make_data()
    print(f"{history.numel()} items of history, pooled to {mean_pool(table, history).shape}")
    best = score(table, history, candidate, recent=20).topk(3)
    for fit, user in zip(best.values.tolist(), best.indices.tolist(), strict=True):
        print(f"recommend item {candidate[user].item()} to user {user}: {fit:.3f}")


if __name__ == "__main__":
    main()
