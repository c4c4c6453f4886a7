"""Runs of rows, edges and sparse matrices as plain tensors. They are built on the host, with int32 indices."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
import torch

from supernorm.errors import InputError
from supernorm.graph.memo import Remembering, per_batch

LONGEST_WHOLE_RUN = 1024
_PIECE = 128


def _indices(values: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(values, np.int32))


def _starts(sizes: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=starts[1:])
    return starts


def _by_source(source: np.ndarray, sources: int) -> np.ndarray:
    """The stable order of the edges, by a counting sort. NumPy has one for 16 bits, and it starts faster."""
    if sources <= 1 << 16:
        return np.argsort(source.astype(np.uint16), kind="stable")
    entries = np.ones(len(source), bool), source, np.arange(len(source) + 1, dtype=np.int32)
    return scipy.sparse.csr_matrix(entries, (len(source), sources)).tocsc().indices


class Pieces(NamedTuple):
    """Runs of rows, cut so that they can be summed in two levels. A GPU gives each run and channel one thread.

    Attributes:
        starts: (P + 1,), each piece's rows. No piece is empty.
        run_starts: (S + 1,), each run's pieces.
        numbers: 0 to P - 1.
    """

    starts: torch.Tensor
    run_starts: torch.Tensor
    numbers: torch.Tensor

    @classmethod
    def of(cls, sizes: np.ndarray) -> "Pieces | None":
        """None unless a run is longer than `LONGEST_WHOLE_RUN`."""
        if sizes.max(initial=0) <= LONGEST_WHOLE_RUN:
            return None
        counts = -(-sizes // _PIECE)
        row_starts, run_starts = _starts(sizes), _starts(counts)
        numbers = np.arange(run_starts[-1])
        place_in_run = numbers - np.repeat(run_starts[:-1], counts)
        starts = np.repeat(row_starts[:-1], counts) + place_in_run * _PIECE
        return cls(_indices(np.append(starts, row_starts[-1])), _indices(run_starts), _indices(numbers))


@dataclass(frozen=True, eq=False)
class Segments(Remembering):
    """Consecutive runs of rows: where each `starts` (S + 1,), each row's `owner` (R,), and any `pieces`.

    The last `padding` runs only bring a batch to a fixed size, and must not count in its statistics.
    """

    starts: torch.Tensor
    owner: torch.Tensor
    pieces: Pieces | None = None
    padding: int = 0

    @classmethod
    def of(cls, sizes: np.ndarray) -> "Segments":
        owner = np.arange(len(sizes), dtype=np.int32).repeat(sizes)
        return cls(_indices(_starts(sizes)), _indices(owner), Pieces.of(sizes))

    @property
    def count(self) -> int:
        return self.starts.shape[0] - 1

    @per_batch
    def sizes(self, dtype: torch.dtype) -> torch.Tensor:
        return (self.starts[1:] - self.starts[:-1]).to(dtype)


@dataclass(frozen=True, eq=False)
class Edges(Remembering):
    """Edges sorted by target, and for the backward pass by source.

    Attributes:
        source, incoming: each edge's source, and each target's run of edges.
        out_starts, out_targets, out_order: each source's run of edges, their targets, and their places above.
        out_pieces: the pieces of those runs, if one is long.
    """

    source: torch.Tensor
    incoming: Segments
    out_starts: torch.Tensor
    out_targets: torch.Tensor
    out_order: torch.Tensor
    out_pieces: Pieces | None = None

    @classmethod
    def of(cls, source: np.ndarray, target: np.ndarray, sources: int, targets: int) -> tuple["Edges", Any]:
        """Also returns the index that brings values of the given edges into the new order."""
        for ends, count in ((source, sources), (target, targets)):
            if len(ends) and not 0 <= ends.min() <= ends.max() < count:  # the kernels check no bounds
                raise InputError(
                    f"Expected edges among nodes 0 to {count - 1}, got {ends.min()} to {ends.max()}."
                )
        order = np.argsort(target, kind="stable") if (target[1:] < target[:-1]).any() else slice(None)
        first, incoming = _indices(source[order]), Segments.of(np.bincount(target, minlength=targets))
        out_sizes, out_order = np.bincount(source, minlength=sources), _by_source(first.numpy(), sources)
        outgoing = (
            _indices(_starts(out_sizes)),
            _indices(incoming.owner.numpy()[out_order]),
            _indices(out_order),
        )
        return cls(first, incoming, *outgoing, Pieces.of(out_sizes)), order

    @property
    def target(self) -> torch.Tensor:
        return self.incoming.owner

    @property
    def num_sources(self) -> int:
        return self.out_starts.shape[0] - 1

    def weighted(self, values: torch.Tensor | None, own: torch.Tensor | None = None) -> "Matrix":
        return Matrix(self, values, None if values is None else values.index_select(0, self.out_order), own)


class Matrix(NamedTuple):
    """Constant `values` on the edges, None for ones, in both their orders; and `own` (N,) on the diagonal."""

    edges: Edges
    values: torch.Tensor | None
    out_values: torch.Tensor | None
    own: torch.Tensor | None

    @classmethod
    def of(cls, matrix: Any) -> "Matrix":
        """From a SciPy matrix, or an array that is mostly 0. Its rows are the targets."""
        if isinstance(matrix, np.ndarray):
            rows, columns = np.divmod(np.flatnonzero(matrix != 0), matrix.shape[1])
            values = matrix[rows, columns]
        else:
            entries = matrix.tocoo()
            rows, columns, values = entries.row, entries.col, entries.data
        edges, order = Edges.of(columns, rows, matrix.shape[1], matrix.shape[0])
        return edges.weighted(torch.from_numpy(values[order]))

    def dense(self, dtype: torch.dtype) -> torch.Tensor:
        """The values on the edges as (targets, sources), on their device."""
        edges = self.edges
        rows, columns = edges.incoming.count, edges.num_sources
        places = edges.target.long() * columns + edges.source
        values = torch.ones_like(places, dtype=dtype) if self.values is None else self.values.to(dtype)
        return values.new_zeros(rows * columns).scatter_add_(0, places, values).view(rows, columns)

    def to(self, dtype: torch.dtype) -> "Matrix":
        values, out_values, own = (part if part is None else part.to(dtype) for part in self[1:])
        return Matrix(self.edges, values, out_values, own)
