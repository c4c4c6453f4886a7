"""Pads a batch of graphs to one of a few sizes, since a CUDA graph serves only the sizes that it was recorded with."""

import math
from dataclasses import replace

import numpy as np

from supernorm.graph.batch import GraphBatch
from supernorm.training.batching import Batch, PackedGraphs

_GROWTH = 1.1  # from one size to the next
_GRAPHS_PER_FILLER = 8  # so that a filler is about as large as a real graph


def padded_batch(packed: PackedGraphs, graphs: np.ndarray) -> Batch:
    """The numbered graphs, followed by fillers: graphs of copies of the dataset's first node, joined to themselves.

    A batch of one node stays as it is, since the norms treat that one apart.
    """
    sizes, ends, nodes, edges = packed.rows_of(graphs)
    if len(nodes) < 2:
        return packed.part(sizes, ends, nodes, edges)
    share = len(graphs) / packed.dataset.num_graphs
    usual_nodes, usual_edges = share * packed.dataset.num_nodes, share * len(packed.dataset.source)
    needed = max(len(nodes) / usual_nodes, len(edges) / usual_edges if usual_edges else 0)
    scale = _GROWTH ** math.ceil(math.log(needed, _GROWTH))

    fillers = math.ceil(len(graphs) / _GRAPHS_PER_FILLER)
    extra_nodes = math.ceil(scale * usual_nodes) + fillers - len(nodes)
    extra_edges = math.ceil(scale * usual_edges) - len(edges)
    filler_sizes = np.diff(np.arange(fillers + 1) * extra_nodes // fillers)
    loops = len(nodes) + np.arange(extra_edges) * extra_nodes // max(extra_edges, 1)
    batch, features = packed.part(
        np.concatenate([sizes, filler_sizes]),
        [np.concatenate([end, loops]) for end in ends],
        np.concatenate([nodes, np.zeros(extra_nodes, nodes.dtype)]),
        np.concatenate([edges, np.zeros(extra_edges, edges.dtype)]),
    )
    return _with_fixed_shapes(batch, fillers), features


def _with_fixed_shapes(batch: GraphBatch, fillers: int) -> GraphBatch:
    """Long runs stay whole, since the number of their pieces differs from batch to batch."""
    edges = replace(batch.edges, incoming=replace(batch.edges.incoming, pieces=None), out_pieces=None)
    return GraphBatch(replace(batch.graphs, pieces=None, padding=fillers), edges, batch.fields)
