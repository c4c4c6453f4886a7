"""A run's state between two epochs, as one safetensors file with its history in the header."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors
import safetensors.torch
import torch

from supernorm.errors import StorageError
from supernorm.storage import write_atomically

FORMAT = 1
Tensors = dict[str, torch.Tensor]


class DamagedCheckpointError(StorageError):
    pass


@dataclass
class History:
    """What the epochs so far have given. `curves` has one value per epoch in each list."""

    curves: dict[str, list[float]] = field(default_factory=dict)
    best_epoch: int | None = None
    train_seconds: float = 0.0
    eval_seconds: float = 0.0
    skipped_batches: int = 0
    details: dict[str, float] = field(default_factory=dict)  # figures that a method notes on the way

    @property
    def epochs(self) -> int:
        return len(self.curves.get("valid", ()))


@dataclass
class State:
    """No random state is needed: every epoch seeds itself."""

    network: torch.nn.Module
    optimizer: torch.optim.Optimizer
    best: Tensors = field(default_factory=dict)
    history: History = field(default_factory=History)


def _checksum(tensors: Tensors, history: str) -> str:
    digest = hashlib.sha256(history.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}".encode() + tensor.numpy().tobytes())
    return digest.hexdigest()


def save(state: State, path: Path) -> None:
    groups = {"network": state.network.state_dict(), "best": state.best}
    groups |= {
        f"optimizer.{index}": values for index, values in state.optimizer.state_dict()["state"].items()
    }
    tensors = {
        f"{group}/{name}": tensor.cpu().contiguous()
        for group, values in groups.items()
        for name, tensor in values.items()
    }
    history = json.dumps(asdict(state.history))
    header = {"format": str(FORMAT), "history": history, "sha256": _checksum(tensors, history)}
    write_atomically(path, safetensors.torch.save(tensors, header))


def restore(state: State, path: Path) -> None:
    """Fills `state` from the file, or leaves it untouched and raises."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            header, names = file.metadata(), file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
        if int(header["format"]) > FORMAT:
            raise StorageError(f"The checkpoint {path} is from a newer supernorm. Upgrade, or delete it.")
        if header["sha256"] != _checksum(tensors, header["history"]):
            raise ValueError("wrong checksum")
    except (safetensors.SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
        raise DamagedCheckpointError(f"The checkpoint {path} is damaged ({error}).") from error
    groups: dict[str, Tensors] = {}
    for key, tensor in tensors.items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = tensor
    state.network.load_state_dict(groups.pop("network"))
    state.best = groups.pop("best", {})
    moments = {int(group.removeprefix("optimizer.")): values for group, values in groups.items()}
    state.optimizer.load_state_dict({**state.optimizer.state_dict(), "state": moments})
    state.history = History(**json.loads(header["history"]))
