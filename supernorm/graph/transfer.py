"""Moves many small tensors to a device in one copy, since each copy costs a launch."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

_ALIGNMENT = 64
_MOST_PINNED = 1 << 26  # bytes; torch never hands pinned memory back


def _mapped(value: Any, function: Callable[[torch.Tensor], Any]) -> Any:
    """A copy of nested tuples, dicts and dataclasses, with `function` applied to their tensors and arrays."""
    if isinstance(value, torch.Tensor | np.ndarray):
        return function(value if isinstance(value, torch.Tensor) else torch.from_numpy(value))
    if isinstance(value, dict):
        return {name: _mapped(item, function) for name, item in value.items()}
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_mapped(item, function) for item in value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        given = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
        return type(value)(**_mapped(given, function))
    return value


def _tensors_in(value: Any) -> list[torch.Tensor]:
    found: list[torch.Tensor] = []
    _mapped(value, found.append)
    return found


@functools.cache
def _pins(device: torch.device) -> bool:
    try:
        return device.type != "mps" and torch.empty(1, device="cpu", pin_memory=True) is not None
    except RuntimeError:  # torch has no pinned memory for this device
        return False


class Transfer:
    """The host's tensors and arrays in `value`, as one buffer of bytes for `device`. Float64 becomes `dtype`."""

    def __init__(self, value: Any, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        self._value = value
        self._places: list[tuple[slice, torch.dtype, torch.Size]] = []
        tensors, size = _tensors_in(value), 0
        for tensor in tensors:
            kind = dtype if tensor.dtype == torch.float64 else tensor.dtype
            end = size + tensor.numel() * kind.itemsize
            self._places.append((slice(size, end), kind, tensor.shape))
            size = -(-end // _ALIGNMENT) * _ALIGNMENT
        is_pinned = size <= _MOST_PINNED and _pins(device)
        self.buffer = torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=is_pinned)
        for (span, kind, shape), tensor in zip(self._places, tensors, strict=True):
            self.buffer[span].view(kind).view(shape).copy_(tensor)

    @property
    def shapes(self) -> tuple[torch.Size, ...]:
        return tuple(shape for _, _, shape in self._places)

    def read_from(self, buffer: torch.Tensor) -> Any:
        """A new `value` whose tensors are views of `buffer`, a copy of ours."""
        parts = (buffer[span].view(kind).view(shape).detach() for span, kind, shape in self._places)
        return _mapped(self._value, lambda _: next(parts))


def moved(value: Any, device: torch.device, dtype: torch.dtype = torch.float32) -> Any:
    """`value` with its tensors and arrays on `device`. Leaving the host, float64 becomes `dtype`.

    The host does not wait for the copy, except on MPS, which may read a buffer after it is freed.
    """
    tensors = [] if device.type == "cpu" else _tensors_in(value)
    if not tensors or not all(tensor.is_cpu for tensor in tensors):
        return _mapped(value, lambda tensor: tensor.to(device))
    transfer = Transfer(value, device, dtype)
    return transfer.read_from(transfer.buffer.to(device, non_blocking=device.type != "mps"))
