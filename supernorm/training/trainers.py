"""Which trainer takes a run of one of the backbones."""

import functools
import logging
from collections.abc import Sequence

import numpy as np
import torch

from supernorm.data.dataset import Dataset
from supernorm.errors import InputError
from supernorm.graph.structure import LONGEST_WHOLE_RUN
from supernorm.ops.backends import choose
from supernorm.settings import RunSpec
from supernorm.training.loop import Trainer
from supernorm.training.replaying import ReplayingTask, ReplayingTrainer
from supernorm.training.tasks import task_on

log = logging.getLogger(__name__)


@functools.cache
def triton_serves(device: torch.device) -> bool:
    """Whether `auto` takes it. The kernels are not tested on an older torch's Triton, or on AMD's cards."""
    if device.type != "cuda" or torch.version.hip or torch.__version__ < "2.11":
        return False
    try:
        choose("triton", device)
    except InputError as error:
        log.warning("%s Training goes on without it, more slowly.", error)
        return False
    return True


def _has_small_graphs(dataset: Dataset) -> bool:
    """The kernels give each graph to one program, which a large one would keep busy while the others idle."""
    return bool(np.diff(dataset.node_offsets).max() <= LONGEST_WHOLE_RUN)


def backbone_trainer(
    dataset: Dataset,
    spec: RunSpec,
    device: torch.device,
    backend: str = "auto",
    splits: Sequence[str] = ("valid",),
) -> Trainer:
    can_pad = dataset.task == "graph" and spec.takes_padding
    if can_pad and backend == "auto" and _has_small_graphs(dataset) and triton_serves(device):
        backend = "triton"
    if can_pad and backend == "triton":
        return ReplayingTrainer(ReplayingTask(dataset, spec, device), splits)
    return Trainer(task_on(dataset, spec, device), backend, splits)
