"""The kernel of a sensor's firmware."""

from torch import Tensor


def peaks(samples: Tensor) -> Tensor:
    """The loudest of each sensor's samples."""
    return samples.abs().amax(1)
