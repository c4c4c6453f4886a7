"""Which rows of a batch belong to which graph."""

from dataclasses import dataclass
from typing import Any

import dgl
import torch

from supernorm.errors import InputError, unknown
from supernorm.factors.memo import per_graph


@dataclass(frozen=True, eq=False)
class Segments:
    """The graphs of a batch as consecutive runs of rows: `sizes` (G,) and each row's `owner` (N,)."""

    sizes: torch.Tensor
    owner: torch.Tensor

    def sum(self, values: torch.Tensor) -> torch.Tensor:
        """(N, C) -> (G, C), in at least float32."""
        values = values.to(torch.promote_types(values.dtype, torch.float32))
        if len(self.sizes) == 1:  # DGL gives a whole segment to one thread
            return values.sum(0, keepdim=True)
        return _Sum.apply(values, self)

    def mean(self, values: torch.Tensor) -> torch.Tensor:
        """(N, C) -> (G, C); 0 for a graph without nodes."""
        return self.sum(values) / self.sizes.clamp(min=1)[:, None]

    def spread(self, values: torch.Tensor) -> torch.Tensor:
        """(G, C) -> each row's own graph's values, broadcastable to (N, C)."""
        return values if len(self.sizes) == 1 else values.index_select(0, self.owner)


class _Sum(torch.autograd.Function):
    """DGL's segment sum, whose own backward pass works out the owners again and indexes slowly."""

    @staticmethod
    def forward(context: Any, values: torch.Tensor, parts: Segments) -> torch.Tensor:
        context.parts = parts
        return dgl.ops.segment_reduce(parts.sizes, values.contiguous(), "sum")

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return context.parts.spread(gradient), None


def require_dgl(graph: object) -> None:
    if not isinstance(graph, dgl.DGLGraph):
        raise InputError(f"Expected a DGLGraph as the first argument, got {type(graph).__name__}.")


def require_graph(graph: dgl.DGLGraph) -> None:
    """Refuses anything but a DGL graph or block with one node type."""
    require_dgl(graph)
    if len(set(graph.ntypes)) != 1:
        raise InputError(
            f"Expected a graph with one node type, got {sorted(set(graph.ntypes))}. Name one with ntype=, "
            "use supernorm.HeteroSuperNorm, or convert the graph with dgl.to_homogeneous."
        )


def node_count(graph: dgl.DGLGraph, ntype: str) -> int:
    """The nodes of one type; of a block, the destination nodes."""
    ntypes = graph.dsttypes if graph.is_block else graph.ntypes
    if ntype not in ntypes:
        raise unknown("node type", ntype, ntypes)
    return graph.num_dst_nodes(ntype) if graph.is_block else graph.num_nodes(ntype)


def batch_sizes(graph: dgl.DGLGraph) -> tuple[torch.Tensor | None]:
    """The node counts that DGL holds for a batch. A block has none: it counts as one graph."""
    return (None if graph.is_block else graph.batch_num_nodes(),)


@per_graph(batch_sizes)
def segments(graph: dgl.DGLGraph) -> Segments:
    """The segments of a graph's nodes, or of a block's destination nodes."""
    return _checked(*batch_sizes(graph), graph.num_dst_nodes(), graph.device)


def typed_segments(graph: dgl.DGLGraph, ntype: str) -> Segments:
    """As `segments`, for the nodes of one type."""
    count = node_count(graph, ntype)
    return _checked(None if graph.is_block else graph.batch_num_nodes(ntype), count, graph.device)


def _checked(sizes: torch.Tensor | None, count: int, device: torch.device) -> Segments:
    sizes = torch.tensor([count], device=device) if sizes is None else sizes.to(device).long()
    if (total := int(sizes.sum())) != count:
        raise InputError(
            f"The batch's graph sizes add up to {total}, but it has {count} nodes. "
            "Correct them with graph.set_batch_num_nodes, or batch the graphs again."
        )
    return Segments(sizes, torch.repeat_interleave(sizes, output_size=count))
