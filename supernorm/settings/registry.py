"""The norms and the convolutions. An entry here gives a class in `nn/` its name, settings and Hydra choice."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from supernorm.settings.base import NonNegative, PositiveCount


class Entry(NamedTuple):
    """
    Attributes:
        title: what tables and figures call it.
        path: the class, as `module.Class` below `supernorm.nn`.
        options: the keyword arguments that settings reach, each with its type and default.
        reads: the fields of `supernorm.graph.fields` that it needs computed.
        extra_input: for a control, what the network gets as one more input feature.
        is_random: whether it draws random numbers in evaluation too.
        reads_edges: for a norm, its class's attribute of that name, which planning reads here without torch.
        takes_padding: whether it works on a padded batch, as a GPU's fastest training needs. It does if it
            mixes graphs only through our `BatchNorm` layer, and never waits for the device.
    """

    title: str
    path: str
    options: dict[str, tuple[Any, Any]] = {}
    reads: tuple[str, ...] = ()
    extra_input: Literal["", "log_factor", "log_size"] = ""
    is_random: bool = False
    reads_edges: bool = False
    takes_padding: bool = False


_RUNNING_STATISTICS = {"running_statistics": (bool, False)}
NORMS = {
    "none": Entry("NoNorm", "norms.nonorm.NoNorm", takes_padding=True),
    "batchnorm": Entry("BatchNorm", "norms.batchnorm.BatchNorm", takes_padding=True),
    "graphnorm": Entry(
        "GraphNorm", "norms.graphnorm.GraphNorm", {"mean_scale": (float, 1.0)}, takes_padding=True
    ),
    "exprenorm": Entry("ExpreNorm", "norms.exprenorm.ExpreNorm", takes_padding=True),
    "unitynorm": Entry(
        "UnityNorm",
        "norms.unitynorm.UnityNorm",
        {"graph_weight": (NonNegative, 1.0)},
        reads_edges=True,
        takes_padding=True,
    ),
    "pairnorm": Entry(
        "PairNorm",
        "norms.pairnorm.PairNorm",
        {"scale": (Annotated[float, Field(gt=0)], 1.0)} | _RUNNING_STATISTICS,
    ),
    "nodenorm": Entry(
        "NodeNorm", "norms.nodenorm.NodeNorm", {"then_batchnorm": (bool, False)}, takes_padding=True
    ),
    "meannorm": Entry("MeanNorm", "norms.meannorm.MeanNorm", _RUNNING_STATISTICS),
    "groupnorm": Entry(
        "GroupNorm",
        "norms.groupnorm.GroupNorm",
        {"groups": (PositiveCount, 4), "strength": (NonNegative, 0.01)},
    ),
    "layernorm": Entry("LayerNorm", "norms.layernorm.LayerNorm", takes_padding=True),
    "instancenorm": Entry("InstanceNorm", "norms.instancenorm.InstanceNorm", takes_padding=True),
    "granola": Entry(
        "GRANOLA (our implementation)",
        "norms.granola.Granola",
        {"gnn_layers": (PositiveCount, 2)},
        is_random=True,
        reads_edges=True,
    ),
    "batchnorm-factor": Entry(
        "BatchNorm + factor input",
        "norms.batchnorm.BatchNorm",
        reads=("subgraph_factor",),
        extra_input="log_factor",
        takes_padding=True,
    ),
    "batchnorm-size": Entry(
        "BatchNorm + size input", "norms.batchnorm.BatchNorm", extra_input="log_size", takes_padding=True
    ),
    "supernorm": Entry(
        "SuperNorm",
        "norms.supernorm.SuperNorm",
        {
            "calibration": (bool, True),
            "enhancement": (bool, True),
            "node_norm": (bool, False),
            "calibration_std": (NonNegative, 1e-3),
        },
        reads=("subgraph_factor",),
        takes_padding=True,
    ),
}

_SELF_TERM = {"self_term": (bool, True)}
CONVOLUTIONS = {
    "gcn": Entry(
        "GCN", "convolutions.gcn.GCN", _SELF_TERM | {"self_loops": (bool, False)}, takes_padding=True
    ),
    "gat": Entry(
        "GAT", "convolutions.gat.GAT", _SELF_TERM | {"heads": (PositiveCount, 8)}, takes_padding=True
    ),
    "gin": Entry("GIN", "convolutions.gin.GIN", takes_padding=True),
    "gine": Entry("GINE", "convolutions.gine.GINE", takes_padding=True),
    "graphsage": Entry("GraphSage", "convolutions.graphsage.GraphSage", _SELF_TERM, takes_padding=True),
    "mlp": Entry("MLP", "convolutions.mlp.MLP", takes_padding=True),
    "gsn": Entry("GSN", "convolutions.gsn.GSN", reads=("clique_codes",)),
    "graphsnn": Entry("GraphSNN", "convolutions.graphsnn.GraphSNN", reads=("overlap",), takes_padding=True),
}


def all_options(registry: dict[str, Entry]) -> dict[str, Any]:
    """The options of all entries. Entries that share an option's name share its type and default."""
    options: dict[str, Any] = {}
    for entry in registry.values():
        for name, declared in entry.options.items():
            if options.setdefault(name, declared) != declared:
                raise TypeError(f"{entry.title} gives the option {name} another type or default. Rename it.")
    return options
