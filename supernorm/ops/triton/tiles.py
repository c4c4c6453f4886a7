"""How the kernels cut a table of nodes × channels among their programs.

A kernel works either on whole rows, a few to a program, or on one graph and a few channels to a program.
"""

import triton
import triton.language as tl

from supernorm.ops.normalisations import TINY_VARIANCE, UNITYNORM_EPS

GRAPH_ROWS = tl.constexpr(32)  # how many of a graph's rows are read at once
GRAPH_CHANNELS = tl.constexpr(32)
_TINY_VARIANCE, _UNITYNORM_EPS = tl.constexpr(TINY_VARIANCE), tl.constexpr(UNITYNORM_EPS)
_VALUES_PER_PROGRAM = 1024


def by_graphs(graphs: int, width: int) -> tuple[int, int]:
    """The grid of a kernel that works graph by graph."""
    return graphs, triton.cdiv(width, GRAPH_CHANNELS.value)


def by_rows(rows: int, lanes: int) -> tuple[int, int]:
    """The number of programs for rows of so many `lanes`, a power of two, and the rows that each takes."""
    each = max(1, _VALUES_PER_PROGRAM // lanes)
    return triton.cdiv(rows, each), each


@triton.jit
def own_rows(count: tl.tensor, ROWS: tl.constexpr) -> tuple:
    """This program's rows, and which of them exist."""
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    return rows, rows < count


@triton.jit
def own_graph(starts: tl.tensor, WIDTH: tl.constexpr) -> tuple:
    """This program's graph, its first row, the row after its last, its channels, and which of those exist."""
    graph = tl.program_id(0)
    channels = tl.program_id(1) * GRAPH_CHANNELS + tl.arange(0, GRAPH_CHANNELS)
    return graph, tl.load(starts + graph), tl.load(starts + graph + 1), channels, channels < WIDTH


@triton.jit
def tile(rows: tl.tensor, is_row: tl.tensor, channels: tl.tensor, WIDTH: tl.constexpr) -> tuple:
    """Where these rows' channels lie in the table, and which of them exist."""
    places = rows.to(tl.int64)[:, None] * WIDTH + channels[None, :]
    return places, is_row[:, None] & (channels < WIDTH)[None, :]


@triton.jit
def graph_tile(start: tl.tensor, end: tl.tensor, channels: tl.tensor, WIDTH: tl.constexpr) -> tuple:
    """A graph's next rows from `start` on, with their `tile`."""
    rows = start + tl.arange(0, GRAPH_ROWS)
    places, inside = tile(rows, rows < end, channels, WIDTH)
    return rows, places, inside


@triton.jit
def graph_zeros() -> tl.tensor:
    return tl.zeros((GRAPH_ROWS, GRAPH_CHANNELS), tl.float32)


@triton.jit
def graph_size(first: tl.tensor, end: tl.tensor) -> tl.tensor:
    """At least 1, to divide by."""
    return tl.maximum(end - first, 1).to(tl.float32)


@triton.jit
def graph_mean(
    features: tl.tensor, first: tl.tensor, end: tl.tensor, channels: tl.tensor, WIDTH: tl.constexpr
) -> tl.tensor:
    """Taken relative to the first row, so that equal rows have exactly their own value as the mean."""
    values_in_first_row = tl.minimum(end - first, 1) * WIDTH
    origin = tl.load(features + first.to(tl.int64) * WIDTH + channels, channels < values_in_first_row, 0.0)
    total = graph_zeros()
    start = first
    while start < end:
        _, places, inside = graph_tile(start, end, channels, WIDTH)
        total += tl.where(inside, tl.load(features + places, inside, 0.0) - origin[None, :], 0.0)
        start += GRAPH_ROWS
    return origin + tl.sum(total, 0) / graph_size(first, end)


@triton.jit
def edge_runs(starts: tl.tensor, rows: tl.tensor, is_row: tl.tensor) -> tuple:
    """Each row's first edge and its number of edges, and the largest such number."""
    first = tl.load(starts + rows, is_row, 0)
    degree = tl.load(starts + rows + 1, is_row, 0) - first
    return first, degree, tl.max(degree, 0)


@triton.jit
def inverse_deviation(variance: tl.tensor) -> tuple:
    """UnityNorm's 1 / (sqrt(variance) + 1e-5), and its derivative, which is taken to be 0 at 0."""
    deviation = tl.sqrt(tl.where(variance <= _TINY_VARIANCE, _TINY_VARIANCE, variance))
    scale = 1 / (deviation + _UNITYNORM_EPS)
    return scale, tl.where(variance <= _TINY_VARIANCE, 0.0, -0.5 * scale * scale / deviation)
