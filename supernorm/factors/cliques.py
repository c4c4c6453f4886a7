"""Counts the cliques through each edge, which GSN and GraphSNN use as edge features."""

import numbers

import numpy as np

from supernorm.compiled import for_each, kernel
from supernorm.errors import InputError
from supernorm.factors.adjacency import Adjacency, Marks, checked_edges, simple_graph

_EDGES_PER_PART = 512


def edge_clique_counts(
    source: np.ndarray, target: np.ndarray, num_nodes: int, largest: int = 5
) -> np.ndarray:
    """For each given edge, the number of cliques of 3, 4, …, `largest` nodes that contain it.

    Cliques are those of the simple undirected graph, so an edge's reverse and its repeats get the same
    counts, and a self-loop gets zeros.

    Returns:
        int64 (E, largest − 2), in the order of `source` and `target`.
    """
    if not isinstance(largest, numbers.Integral) or largest < 3:
        raise InputError(f"largest must be an integer of at least 3, not {largest!r}.")
    source, target = checked_edges(source, target, num_nodes)
    graph = simple_graph(source, target, int(num_nodes))

    # Count each pair once, grouped by its end of higher degree.
    degrees = np.diff(graph.offsets)
    lower, higher = np.minimum(source, target), np.maximum(source, target)
    swap = degrees[lower] > degrees[higher]
    keys = np.where(swap, lower, higher).astype(np.int64) << 32 | np.where(swap, higher, lower)
    pairs, pair_of_edge = np.unique(keys, return_inverse=True)
    heads, tails = pairs >> 32, pairs & 0xFFFFFFFF

    counts = np.zeros((len(pairs), largest - 2), np.int64)
    marks = Marks(num_nodes)

    def work(first: int) -> None:
        part = slice(first, first + _EDGES_PER_PART)
        with marks.borrow() as depths:
            _count_pairs(graph, heads[part], tails[part], depths, counts[part])

    for_each(work, range(0, len(pairs), _EDGES_PER_PART))
    return counts[pair_of_edge]


@kernel()
def _count_pairs(
    graph: Adjacency, heads: np.ndarray, tails: np.ndarray, depths: np.ndarray, counts: np.ndarray
) -> None:
    """Fills one row of `counts` per pair. `depths[v]` is how many leading clique members v is joined to."""
    offsets, _, neighbours = graph
    room = 0
    for tail in tails:
        room = max(room, offsets[tail + 1] - offsets[tail])
    candidates = np.empty((counts.shape[1], room), np.uint32)
    sizes, visited = np.empty(counts.shape[1], np.int64), np.empty(counts.shape[1], np.int64)

    for pair in range(len(heads)):
        head, tail = heads[pair], tails[pair]
        around_head = neighbours[offsets[head] : offsets[head + 1]]
        if pair == 0 or heads[pair - 1] != head:
            _set_depth(around_head, depths, np.uint32(1))
        if head != tail:
            around_tail = neighbours[offsets[tail] : offsets[tail + 1]]
            sizes[0] = _deepen(around_tail, depths, np.uint32(1), candidates[0])
            _count_extensions(graph, depths, candidates, sizes, visited, counts[pair])
        if pair == len(heads) - 1 or heads[pair + 1] != head:
            _set_depth(around_head, depths, np.uint32(0))


@kernel()
def _count_extensions(
    graph: Adjacency,
    depths: np.ndarray,
    candidates: np.ndarray,
    sizes: np.ndarray,
    visited: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Counts the cliques among an edge's common neighbours, `candidates[0, : sizes[0]]`, depth first.

    Row k of `candidates` holds the nodes that extend the current clique of k + 2 nodes, and `visited[k]`
    of them have been tried. Adding members along upward edges only finds each clique once.
    """
    offsets, upward_ends, neighbours = graph
    level = visited[0] = 0
    while level >= 0:
        if level == len(counts) - 1 or visited[level] == sizes[level]:
            counts[level] += sizes[level]
            _set_depth(candidates[level, : sizes[level]], depths, np.uint32(level + 1))
            level -= 1
        else:
            member = candidates[level, visited[level]]
            visited[level] += 1
            level += 1
            upward = neighbours[offsets[member] : upward_ends[member]]
            sizes[level] = _deepen(upward, depths, np.uint32(level + 1), candidates[level])
            visited[level] = 0


@kernel(inline="always")
def _deepen(nodes: np.ndarray, depths: np.ndarray, depth: np.uint32, chosen: np.ndarray) -> int:
    """Moves those of `nodes` that are at `depth` one deeper, lists them in `chosen`, and counts them."""
    count = 0
    for node in nodes:
        if depths[node] == depth:
            depths[node] += 1
            chosen[count] = node
            count += 1
    return count


@kernel(inline="always")
def _set_depth(nodes: np.ndarray, depths: np.ndarray, depth: np.uint32) -> None:
    for node in nodes:
        depths[node] = depth
