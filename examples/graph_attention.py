"""A graph attention layer (GAT) over a graph in CSR form, whose `indices` and `indptr` are a ragged tensor as they are.

Nothing is stored for each edge: the scores, their softmax and the weighted sum are one loop nest for each node.
"""

import numpy as np

import serrate as sr


@sr.jit
def attend(neighbours: sr.Tensor, features: sr.Tensor, as_target: sr.Tensor, as_source: sr.Tensor) -> sr.Tensor:
    """Each node's weighted mean of its neighbours' features, or zero if it has no neighbour.

    An edge's score is the sum of what its two ends contribute: `as_target` and `as_source` have one number per node.
    """
    score = sr.leaky_relu(as_target[:, None] + as_source[neighbours], 0.2)  # [nodes, ragged]
    return (sr.softmax(score, 1)[:, :, None] * features[neighbours]).sum(1)


def layer(neighbours: sr.Tensor, features: sr.Tensor, attention: sr.Tensor) -> sr.Tensor:
    attended: sr.Tensor = attend(neighbours, features, features @ attention[0], features @ attention[1])
    return attended


def make_data(nodes: int = 2000, width: int = 16) -> tuple[sr.Tensor, sr.Tensor, sr.Tensor]:
    """A made-up graph with a few hubs, its nodes' features, and the layer's two attention vectors."""
    random = np.random.default_rng(0)
    degrees = np.minimum(random.pareto(1.5, nodes) * 4, nodes).astype(np.int32)
    indptr = np.concatenate([[0], degrees.cumsum()]).astype(np.int32)
    indices = np.concatenate([random.choice(nodes, degree, replace=False) for degree in degrees]).astype(np.int32)
    features = random.standard_normal((nodes, width), np.float32)
    attention = random.standard_normal((2, width), np.float32) / width**0.5
    return sr.ragged(indices, indptr), sr.from_dlpack(features), sr.from_dlpack(attention)


def main() -> None:
    neighbours, features, attention = make_data()
    print(f"{len(neighbours)} nodes and {neighbours.numel()} edges, up to {sr.lengths(neighbours, 1).amax()} a node")
    print(layer(neighbours, features, attention)[:3, :4])


if __name__ == "__main__":
    main()
