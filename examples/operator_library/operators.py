"""The operators of a small device SDK. signatures.txt says which dtypes and shapes to compile them for."""

import torch
from torch import Tensor


def addcmul(input: Tensor, tensor1: Tensor, tensor2: Tensor, value: float = 1) -> Tensor:
    return torch.addcmul(input, tensor1, tensor2, value=value)


def addcmul_out(input: Tensor, tensor1: Tensor, tensor2: Tensor, value: float, out: Tensor) -> Tensor:
    return torch.addcmul(input, tensor1, tensor2, value=value, out=out)


def addcmul_(input: Tensor, tensor1: Tensor, tensor2: Tensor, value: float = 1) -> Tensor:
    return input.addcmul_(tensor1, tensor2, value=value)


def softmax(x: Tensor) -> Tensor:
    """Over each row, whatever its length."""
    return torch.softmax(x, 1)


def embedding_bag(table: Tensor, ids: Tensor) -> Tensor:
    """For each bag of `ids`, the sum of those rows of `table`."""
    return table[ids].sum(1)
