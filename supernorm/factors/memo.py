"""Remembers what was derived from a graph, so that all layers share one computation."""

import functools
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import dgl
import torch

Value = TypeVar("Value")
Watched = Callable[[dgl.DGLGraph], tuple[torch.Tensor | None, ...]]

# By id, since DGL's structure objects cannot be hashed.
_memos: dict[int, tuple[weakref.ref[object], dict[Any, Any]]] = {}


def _memo(structure: object) -> dict[Any, Any]:
    entry = _memos.get(id(structure))
    if entry is None or entry[0]() is not structure:  # an id is reused, and Ctrl-C can cut a clean-up short
        forget = functools.partial(_memos.pop, id(structure))
        entry = _memos[id(structure)] = weakref.ref(structure, forget), {}
    return entry[1]


def _versions(tensors: tuple[torch.Tensor | None, ...]) -> list[tuple[int, int]]:
    return [(id(t), 0 if t is None or t.is_inference() else t._version) for t in tensors]


class PerGraph(Generic[Value]):
    """Caches `function(graph, *arguments)` for as long as the graph's structure lives.

    DGL replaces its structure object whenever nodes or edges change, which drops the entry. So does
    replacing or editing a tensor that `watched(graph)` returns. A value must not refer to its graph.
    """

    def __init__(self, function: Callable[..., Value], watched: Watched) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._watched = watched

    def __call__(self, graph: dgl.DGLGraph, *arguments: Any) -> Value:
        entry = _memo(graph._graph).get((self, *arguments))
        if entry is not None and entry[0] == _versions(self._watched(graph)):
            return entry[1]
        # An evaluation may fill the cache that a later training step reads.
        with torch.inference_mode(False), torch.no_grad():
            return self.preset(self._function(graph, *arguments), graph, *arguments)

    def preset(self, value: Value, graph: dgl.DGLGraph, *arguments: Any) -> Value:
        """Stores a value that the caller already has."""
        tensors = self._watched(graph)  # held, so that their ids cannot be reused
        _memo(graph._graph)[(self, *arguments)] = (_versions(tensors), value, tensors)
        return value


def per_tensor(
    anchor: torch.Tensor, watched: tuple[torch.Tensor | None, ...], function: Callable[[], Value], *key: Any
) -> Value:
    """Caches `function()` under `key` while `anchor` lives, and neither it nor a watched tensor changes."""
    memo, versions = _memo(anchor), _versions((anchor, *watched))
    entry = memo.get(key)
    if entry is None or entry[0] != versions:
        with torch.inference_mode(False), torch.no_grad():
            entry = memo[key] = (versions, function(), watched)
    return entry[1]


def per_graph(watched: Watched = lambda graph: ()) -> Callable[[Callable[..., Value]], PerGraph[Value]]:
    return lambda function: PerGraph(function, watched)
