"""Log-probabilities and discounted returns, as in policy-gradient training, on sequences packed end to end.

`offsets` is what attention libraries call `cu_seqlens`. Nothing is padded, so there is no mask.
"""

import numpy as np

import serrate as sr


@sr.jit
def sequence_log_probs(logits: sr.Tensor, tokens: sr.Tensor) -> sr.Tensor:
    """Each sequence's log-probability, given its first token. The logits at a step predict the next token."""
    log_probs = sr.log_softmax(logits[:, :-1], 2)  # [sequences, ragged, vocabulary], never stored
    return log_probs.gather(2, tokens[:, 1:, None]).sum((1, 2))


@sr.jit
def discounted_returns(rewards: sr.Tensor, discount: float) -> sr.Tensor:
    """At each step, its reward plus the discounted return of the next step in the same sequence."""
    return sr.linear_scan(sr.full_like(rewards, discount), rewards, 1, reverse=True)


def make_data(sequences: int = 32, vocabulary: int = 1000) -> tuple[sr.Tensor, sr.Tensor, sr.Tensor]:
    """Made-up logits, tokens and rewards, which share their offsets."""
    random = np.random.default_rng(0)
    offsets = np.concatenate([[0], random.integers(1, 200, sequences).cumsum()]).astype(np.int32)
    steps = offsets[-1]
    logits = random.standard_normal((steps, vocabulary), np.float32)
    tokens, rewards = random.integers(vocabulary, size=steps), random.random(steps, np.float32)
    return sr.ragged(logits, offsets), sr.ragged(tokens, offsets), sr.ragged(rewards, offsets)


def main() -> None:
    logits, tokens, rewards = make_data()
    print("steps:", sr.lengths(tokens, 1)[:4])
    print("log-probabilities:", sequence_log_probs(logits, tokens)[:4])
    print("returns from the first step:", discounted_returns(rewards, 0.99)[:4, 0])


if __name__ == "__main__":
    main()
