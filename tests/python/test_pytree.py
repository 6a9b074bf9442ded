"""Pytrees, alone and as the arguments and results of kernels."""

import pickle
from collections import OrderedDict, defaultdict, namedtuple
from dataclasses import dataclass

import pytest
from torch.utils import _pytree as torch_pytree

import serrate as sr
from serrate.pytree import SUPPORTED_NODES, tree_flatten, tree_map, tree_unflatten

Pair = namedtuple("Pair", "first second")
TREES = [1, (), (1, [2, 3]), {"b": 1, "a": Pair(2, [])}, OrderedDict(z=1), defaultdict(list, a=[1])]


@dataclass
class Measure:
    amount: object
    unit: str

    @sr.jit
    def doubled(self):
        return Measure(self.amount * (2 if self.unit == "m" else 2000), "m")


@pytest.fixture
def registered():
    sr.pytree.register_pytree_node(
        Measure, lambda m: ([m.amount], [m.unit]), lambda items, unit: Measure(*items, *unit)
    )
    yield
    sr.pytree.deregister_pytree_node(Measure)


@pytest.mark.parametrize("tree", [*TREES, [None, "text"]])
def test_leaves_are_pytorchs(tree):
    leaves, spec = tree_flatten(tree)
    assert leaves == torch_pytree.tree_leaves(tree)
    assert repr(tree_unflatten(leaves, spec)) == repr(tree)
    assert pickle.loads(pickle.dumps(spec)) == spec
    with pytest.raises(ValueError, match="leaves"):
        tree_unflatten([*leaves, 0], spec)


def test_mapping_over_several_trees():
    assert tree_map(lambda a, b: a + b, {"x": 1, "y": [2]}, {"y": [20], "x": 10}) == {"x": 11, "y": [22]}
    with pytest.raises(ValueError, match="structure"):
        tree_map(min, [1], (1,))


def test_one_kernel_keeps_every_structure_apart():
    kernel = sr.jit(lambda tree: tree_map(lambda x: x + 1, tree))
    for tree in [*TREES, [1], (1,), {"a": 1}, {"b": 1}] * 2:
        result = kernel(tree=tree_map(sr.tensor, tree))
        assert repr(tree_map(sr.Tensor.item, result)) == repr(tree_map(lambda x: x + 1, tree))


@pytest.mark.parametrize("first", range(6))
def test_results_may_differ_by_signature(first):
    shapes = [
        lambda x: (x, x),
        lambda x: x,
        lambda x: [x, x],
        lambda x: None,
        lambda x: {"x": x, "y": "z"},
        lambda x: (),
    ]
    kernel = sr.jit(lambda x: shapes[x.dim()](x.sum()))
    for rank in [first, *range(6), *range(6)]:
        x = sr.tensor(7)[(None,) * rank]
        assert tree_map(lambda leaf: leaf.item() if isinstance(leaf, sr.Tensor) else leaf, kernel(x)) == shapes[rank](7)


@pytest.mark.usefixtures("registered")
@pytest.mark.parametrize("kernel", [Measure.doubled, sr.vmap(Measure.doubled)])
def test_a_popped_class_is_a_leaf_for_compiled_kernels_too(kernel):
    measure = Measure(sr.tensor([1, 2]), "m")
    make = sr.jit(lambda x: Measure(x, "m"))
    assert kernel(measure).amount.tolist() == make(measure.amount).doubled().amount.tolist() == [2, 4]
    assert kernel(Measure(measure.amount, "km")).amount.tolist() == [2000, 4000]

    entry = SUPPORTED_NODES.pop(Measure)
    try:
        assert entry.flatten_fn(measure)[1] == ["m"]
        assert tree_flatten(measure)[1].is_leaf()
        with pytest.raises((TypeError, ValueError), match="Measure"):
            kernel(measure)
        with pytest.raises(TypeError, match="Measure"):
            make(measure.amount)
    finally:
        SUPPORTED_NODES[Measure] = entry
    assert not tree_flatten(measure)[1].is_leaf()
    assert kernel(measure).amount.tolist() == [2, 4]


@pytest.mark.usefixtures("registered")
def test_another_entry_is_traced_again():
    measure = Measure(sr.tensor(1), "m")
    assert measure.doubled().amount.item() == 2
    SUPPORTED_NODES[Measure] = SUPPORTED_NODES[Measure]._replace(unflatten_fn=lambda items, _: Measure(*items, "km"))
    assert measure.doubled().amount.item() == 2000


def test_a_context_that_is_changed_is_traced_again():
    class Options(dict):
        pass

    sr.pytree.register_pytree_node(Options, lambda node: ([], node["scales"]), lambda _, scales: Options(scales=scales))
    kernel, options = sr.jit(lambda x, options: x * options["scales"][0]), Options(scales=[2])
    assert kernel(sr.tensor(1), options).item() == 2
    options["scales"][0] = 3
    assert kernel(sr.tensor(1), options).item() == 3
    sr.pytree.deregister_pytree_node(Options)


def test_registration_errors():
    with pytest.raises(ValueError, match="already registered"):
        sr.pytree.register_pytree_node(list, list, list)
    with pytest.raises(ValueError, match="not registered"):
        sr.pytree.deregister_pytree_node(Measure)
