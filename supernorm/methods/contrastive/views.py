"""The fixed matrices by which the encoders mix a graph's nodes."""

from typing import Literal

import dgl
import numpy as np
import scipy.sparse
import torch

from supernorm.factors.memo import per_graph
from supernorm.nn.propagation import Propagation

View = Literal["sum", "gcn", "diffusion"]
TELEPORT = 0.2


def view_matrix(graph: dgl.DGLGraph, view: View) -> scipy.sparse.coo_matrix:
    """`sum` is A + I, `gcn` is its symmetric scaling Â, and `diffusion` is 0.2 (I − 0.8 Â)⁻¹."""
    source, target = (ends.cpu().numpy() for ends in graph.edges())
    nodes = graph.num_nodes()
    matrix = scipy.sparse.csr_matrix((np.ones(len(source)), (target, source)), (nodes, nodes))
    matrix += scipy.sparse.identity(nodes)
    if view != "sum":
        scale = scipy.sparse.diags(np.asarray(matrix.sum(1)).ravel() ** -0.5)
        matrix = scale @ matrix @ scale
    if view == "diffusion":
        system = scipy.sparse.identity(nodes, format="csr") - (1 - TELEPORT) * matrix
        ends = graph.batch_num_nodes().cumsum(0).tolist()
        blocks = (
            system[start:end, start:end].toarray() for start, end in zip([0, *ends], ends, strict=False)
        )
        matrix = scipy.sparse.block_diag([TELEPORT * np.linalg.inv(block) for block in blocks])
    return matrix.tocoo()


@per_graph()
def _weighted(graph: dgl.DGLGraph, view: View, dtype: torch.dtype) -> tuple[dgl.DGLGraph, Propagation]:
    matrix = view_matrix(graph, view)
    source, target = (torch.as_tensor(ends, device=graph.device) for ends in (matrix.col, matrix.row))
    weights = torch.as_tensor(matrix.data, dtype=dtype, device=graph.device)
    propagation = Propagation((source, target), weights, weights.new_zeros(graph.num_nodes()))
    return dgl.graph((source, target), num_nodes=graph.num_nodes()), propagation


def mix(
    graph: dgl.DGLGraph, view: View, features: torch.Tensor, bias: torch.Tensor, backend: str
) -> torch.Tensor:
    """`view_matrix(graph, view) @ features + bias`."""
    weighted, propagation = _weighted(graph, view, features.dtype)
    return propagation(weighted, features, bias, backend)
