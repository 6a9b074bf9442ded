"""Trains a recommender with PyTorch's autograd and optimizer. Its attention over each user's history is one kernel.

Neither the forward nor the backward pass pads the histories.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import nn

import serrate as sr

TASTES, ITEMS = 20, 1000


class Recommender(nn.Module):  # type: ignore[misc]
    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.randn(ITEMS, width) * 0.1)
        self.bias = nn.Parameter(torch.zeros(()))

    @sr.jit(returns="torch")
    def forward(self, history: sr.Tensor, candidate: Any) -> Any:
        """The log-odds that each user likes their candidate. Items of the history that resemble it count most."""
        items, query = self.table[history], self.table[candidate]  # [users, ragged, width] and [users, width]
        fit = F.dropout(items * query[:, None], 0.1, self.training).sum(2)
        return (fit.softmax(1) * fit).sum(1) + self.bias


def make_batch(users: int) -> tuple[sr.Tensor, Any, Any]:
    """Item `i` suits taste `i % TASTES`. Each user has two tastes, and half of the candidates suit one of them."""

    def items_for(taste: Any) -> Any:
        return torch.randint_like(taste, ITEMS // TASTES) * TASTES + taste

    tastes, lengths = torch.randint(TASTES, (users, 2)), torch.empty(users).geometric_(1 / 20).long() - 1
    owner = torch.repeat_interleave(lengths)
    history = sr.ragged(items_for(tastes[owner, torch.randint_like(owner, 2)]), lengths=lengths)
    offered = torch.where(torch.rand(users) < 0.5, tastes[:, 0], torch.randint(TASTES, (users,)))
    return history, items_for(offered), (offered[:, None] == tastes).any(1).float()


def accuracy(model: Recommender) -> float:
    history, candidate, is_liked = make_batch(2000)
    with torch.no_grad():
        return float(((model.eval()(history, candidate) > 0) == is_liked).float().mean())


def train(model: Recommender, steps: int = 200) -> None:
    optimizer = torch.optim.Adam(model.train().parameters(), 0.05)
    for _ in range(steps):
        history, candidate, is_liked = make_batch(256)
        optimizer.zero_grad()
        F.binary_cross_entropy_with_logits(model(history, candidate), is_liked).backward()
        optimizer.step()


def main() -> None:
    torch.manual_seed(0)
    model = Recommender()
    print(f"right on {accuracy(model):.0%} of new users before training")
    train(model)
    print(f"right on {accuracy(model):.0%} after")


if __name__ == "__main__":
    main()
