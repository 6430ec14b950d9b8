"""Lets one formula run on NumPy arrays and on PyTorch tensors, without importing PyTorch."""

import sys
import warnings
from typing import Any

import numpy as np


def is_tensor(values: Any) -> bool:
    return isinstance(values, getattr(sys.modules.get("torch"), "Tensor", ()))


def namespace(values: Any) -> Any:
    """`numpy` or `torch`; their functions of the same name agree as far as they are used here."""
    return sys.modules["torch"] if is_tensor(values) else np


def beside(values: Any, constant: Any) -> Any:
    """The constant in a form that combines with `values`."""
    return to_device(constant, values.device).to(values.dtype) if is_tensor(values) else constant


def as_float32(values: Any) -> Any:
    return values.float() if is_tensor(values) else values.astype(np.float32, copy=False)


def to_device(values: Any, device: Any) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")  # and it is not written to
        return sys.modules["torch"].as_tensor(values, device=device)


def to_host(values: Any) -> Any:
    if not is_tensor(values):
        return values
    values = values.detach().cpu()
    return (values.float() if "bfloat" in str(values.dtype) else values).numpy()  # NumPy has no bfloat16
