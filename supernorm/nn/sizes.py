"""The sizes that a dataset gives a network."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    """What a network must know of its data. `features` is 0 where nodes have none.

    `graph_size` is the mean number of nodes of the training graphs.
    """

    outputs: int
    features: int = 0
    nodes: int = 0
    node_vocabulary: tuple[int, ...] = ()
    edge_vocabulary: tuple[int, ...] = ()
    clique_codes: int = 0
    graph_size: float = 1.0
