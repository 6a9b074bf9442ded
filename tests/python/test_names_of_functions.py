"""Which function a name means, and what is said of one that Serrate lacks."""

import traceback

import pytest
import torch

import serrate as sr

X = torch.tensor([[3.0, 4.0], [6.0, 8.0]])


@pytest.mark.parametrize(
    "function",
    [lambda x: sr.det(x), lambda x: x.det(), lambda x: torch.linalg.inv(x), lambda x: torch.conv1d(x, x)],
)
def test_a_missing_function_is_not_taken_for_a_misspelt_one(function):
    with pytest.raises((AttributeError, NotImplementedError), match=r"does not have PyTorch.*pass the result") as info:
        sr.jit(function)(X)
    assert "Did you mean" not in "".join(traceback.format_exception_only(info.value))


def test_other_attributes_are_just_absent():
    with pytest.raises(AttributeError, match=r"^'Tensor' object has no attribute 'maen'$"):
        sr.tensor([1]).maen()


def test_a_qualified_name_has_its_modules_meaning():
    assert sr.jit(lambda x: torch.linalg.norm(x, ord=1, dim=1))(X).tolist() == [7, 14]
    assert sr.jit(lambda x: torch.norm(x, 1))(X).item() == 21
    with pytest.raises(NotImplementedError, match="matrix norms"):
        sr.jit(lambda x: torch.linalg.norm(x, 1))(X)


def test_a_new_function_stays_in_pytorch_unless_an_argument_is_ragged():
    dense, ragged = sr.tensor(X.tolist()), sr.nested_tensor([[3.0, 4.0], [1.0]])
    assert isinstance(torch.norm(dense, dim=1), sr.Tensor)
    assert isinstance(torch.linalg.vector_norm(dense, dim=1), sr.Tensor)
    assert isinstance(torch.linalg.norm(dense, dim=1), torch.Tensor)
    assert torch.linalg.norm(ragged, dim=1).tolist() == [5, 1]
