"""A trained model as one safetensors file, with a versioned JSON description in its header.

A graph model's tensors are named `network/...`, and any scalings of its inputs `scaling/...`. A node or link
model has a `NodeTable` as `table/...`, and its nodes' names as `names/nodes`, a JSON list in UTF-8. Before version
3 it had its network and its graph instead of the table: `graph/...` are the `Dataset`'s arrays, and `node/...` and
`edge/...` its fields.
"""

import json
import logging
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pydantic
import torch

from supernorm.data import catalog
from supernorm.data.arrays import from_arrays
from supernorm.data.cache import Arrays
from supernorm.data.own.graphs import Names
from supernorm.errors import InputError, LayerError, StorageError
from supernorm.inference import archive
from supernorm.inference.node_table import NodeTable
from supernorm.nn.classes import cause, class_of, source_matches
from supernorm.nn.code.source import packages_part, source_of
from supernorm.nn.networks import Head, Network, network_for
from supernorm.nn.sizes import Sizes
from supernorm.settings import RunSpec
from supernorm.settings.custom import CustomLayer
from supernorm.training.batching import PackedGraphs

log = logging.getLogger(__name__)


class Description(pydantic.BaseModel):
    format: int = archive.FORMAT
    config: RunSpec
    sizes: Sizes
    names: Names


@dataclass(frozen=True)
class SavedModel:
    """The modules are on the CPU and in evaluation mode.

    Attributes:
        network: the file's module. For a node or link model of version 3 or later, that is the `table`.
        table: None for a graph task.
        input_scalings: of a graph model, as in `supernorm.training.standardising`.
    """

    spec: RunSpec
    sizes: Sizes
    names: Names
    network: Network | NodeTable
    table: NodeTable | None
    input_scalings: Arrays = field(default_factory=dict)

    @property
    def facts(self) -> catalog.Facts:
        return catalog.facts(self.spec.dataset.name)


def grouped(arrays: Arrays) -> dict[str, Arrays]:
    groups: dict[str, Arrays] = {}
    for key, array in arrays.items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = array
    return groups


def tensors_of(weights: Arrays) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(array) for name, array in weights.items()}


def network_of(spec: RunSpec, sizes: Sizes, weights: Arrays) -> Network:
    task = catalog.facts(spec.dataset.name).task
    widest = max(spec.model.width, spec.model.head_width, spec.model.rwse)
    if max(spec.model.layers, spec.model.head_layers, 1) > len(weights) or widest > max(
        w.size for w in weights.values()
    ):
        raise ValueError("its sizes do not fit its weights")
    network = network_for(task, spec.model, spec.norm, sizes)
    try:
        network.load_state_dict(tensors_of(weights))
    except RuntimeError as error:
        if targets := [layer.target for layer in spec.custom_layers().values()]:
            raise LayerError(
                f"The model's weights do not fit today's {' and '.join(targets)} ({cause(error)}). "
                "Restore the code that it was trained with, or train again."
            ) from error
        raise
    return network.eval()


def _table(description: Description, weights: Arrays, links: bool) -> NodeTable:
    rows, sizes = torch.from_numpy(weights["rows"]), description.sizes
    width = description.config.model.width if links else sizes.outputs
    if rows.shape != (sizes.nodes, width):
        raise ValueError("its sizes do not fit its table")
    head = None
    if links:
        layers = [weights[f"head.layers.{at}.weight"] for at in range(len(weights) // 2)]
        head = Head([width, *map(len, layers)])
    table = NodeTable(rows, head)
    table.load_state_dict(tensors_of(weights))
    return table.eval()


def _stored_graph(groups: dict[str, Arrays]) -> PackedGraphs:
    text = np.array(groups["graph"]["description"].tobytes().decode())
    dataset = from_arrays(groups["graph"] | {"description": text})
    return PackedGraphs(dataset, groups.get("node", {}), groups.get("edge", {}))


def _is_another_version(stored: str, current: str) -> bool:
    """Whether two sources name one class of one installed package."""
    before, now = stored.split(), current.split()
    return min(len(before), len(now)) > 1 and before[0] == now[0] and before[2:] in ([], now[2:])


def _check_class(
    path: Path, layer: CustomLayer, version: int, trust: bool, accept_changed_code: bool
) -> None:
    if not trust:
        raise LayerError(
            f"{path} names code to import ({layer.target}). If you trust it, add --trust (in Python, trust=True)."
        )
    source, text = source_of(class_of(layer), layer.target), "%s was trained with %s, and %s is installed."
    if source_matches(layer, by_module=version < 3):
        if packages_part(layer.source) not in ("", packages_part(source)):
            log.warning(text, path, packages_part(layer.source), packages_part(source))
    elif _is_another_version(layer.source, source):
        log.warning(text, path, layer.source, source)
    elif not accept_changed_code:
        raise LayerError(
            f"The code of {layer.target} has changed since {path} was trained, so its predictions may be wrong. "
            "Restore that code, or train again. If the layer still computes the same, add --accept-changed-code "
            "(in Python, accept_changed_code=True)."
        )


def _load(path: Path, trust: bool, accept_changed_code: bool) -> SavedModel:
    arrays, header = archive.read(path)
    description, groups = Description.model_validate_json(header), grouped(arrays)
    spec, sizes, names = description.config, description.sizes, description.names
    task = catalog.facts(spec.dataset.name).task
    network: Network | NodeTable
    if task != "graph" and "table" in groups:  # it runs no layer of the user's
        network = table = _table(description, groups["table"], links=task == "link")
    else:
        for layer in spec.custom_layers().values():
            _check_class(path, layer, description.format, trust, accept_changed_code)
        network = network_of(spec, sizes, groups["network"])
        if task == "graph":
            return SavedModel(spec, sizes, names, network, None, groups.get("scaling", {}))
        table = NodeTable.of(network, _stored_graph(groups).whole(), links=task == "link").eval()
    nodes = json.loads(groups["names"]["nodes"].tobytes()) or list(map(str, range(len(table.rows))))
    return SavedModel(spec, sizes, names.model_copy(update={"nodes": nodes}), network, table)


def load_model(path: Path, trust: bool = False, accept_changed_code: bool = False) -> SavedModel:
    remedy = "Give a file that `supernorm train --save FILE` wrote."
    if not path.is_file():
        raise InputError(f"There is no model at {path}. {remedy}")
    try:
        model = _load(path, trust, accept_changed_code)
    except archive.DAMAGE as error:
        reason = str(error).partition("\n")[0]
        raise StorageError(f"{path} is damaged or is not a supernorm model ({reason}). {remedy}") from error
    if model.table is None and model.spec.norm.mixes_graphs:
        log.warning(
            "%s lacks the statistics of its %s, so each graph is normalised by its own, which may score worse "
            "than the run did. Repeat the command that saved it, with recipe=paper on your own data.",
            path,
            model.spec.norm.entry.title,
        )
    return model
