"""Features that are a tensor on a GPU."""

from typing import Any

import numpy as np
import torch

from graphssl.errors import InputError
from graphssl.runtime.rows.base import Consumer, Step, Streamed
from graphssl.runtime.tensors import is_tensor, to_device, to_host
from graphssl.runtime.threads import spans

BLOCK_VALUES = 2**26


class DeviceRows(Streamed):
    def __init__(self, tensor: torch.Tensor) -> None:
        self.tensor, self.shape = tensor, (len(tensor), tensor.shape[1])
        # Only rows that are stored as float32 may be called so, because those are searched as they are.
        self.dtype = np.dtype(float) if tensor.dtype == torch.bfloat16 else to_host(tensor[:1]).dtype

    @classmethod
    def of(cls, features: Any, device: torch.device) -> "DeviceRows":
        """A tensor that is there already is used as it is."""
        if is_tensor(features):
            return cls(features.detach().to(device))
        kind = features.dtype.newbyteorder("=")
        kind = np.dtype(float) if (kind.kind == "u" and kind.itemsize > 1) or kind.itemsize > 8 else kind
        tensor = _empty(features.shape, torch.from_numpy(np.empty(0, kind)).dtype, device)
        for span in spans(len(features), max(1, BLOCK_VALUES // features.shape[1])):
            tensor[span] = to_device(np.ascontiguousarray(features[span], kind), "cpu")
        return cls(tensor)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        return np.asarray(
            to_host(self.tensor[rows if isinstance(rows, slice) else to_device(rows, self.tensor.device)])
        )

    def map(self, step: Step) -> "DeviceRows":
        first = torch.as_tensor(step(self._floats(slice(1))))
        mapped = _empty((len(self), first.shape[1]), first.dtype, self.tensor.device)
        for span in self._blocks():
            mapped[span] = torch.as_tensor(step(self._floats(span)))
        return DeviceRows(mapped)

    def visit(self, step: Step, consume: Consumer, *aligned: np.ndarray) -> None:
        for span in self._blocks():
            consume(span, to_host(step(self._floats(span), *(values[span] for values in aligned))))

    def _blocks(self) -> list[slice]:
        return spans(len(self), max(1, BLOCK_VALUES // self.shape[1]))

    def _floats(self, rows: slice) -> torch.Tensor:
        is_short = self.tensor.element_size() <= 2 or self.tensor.dtype == torch.float32
        return self.tensor[rows].to(torch.float32 if is_short else torch.float64)


def _empty(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    try:
        return torch.empty(shape, dtype=dtype, device=device)
    except torch.OutOfMemoryError:
        size = np.prod(shape, dtype=float) * dtype.itemsize / 1e9
        raise InputError(f"The features need {size:,.1f} GB more on {device}. Leave the device out.") from None
