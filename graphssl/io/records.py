"""Dataclasses of arrays and plain values, as JSON that points at named arrays."""

import dataclasses
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from graphssl.io.npz import CSR_PARTS, read_array

Json: TypeAlias = Any


def flatten(value: object, name: str, arrays: dict[str, np.ndarray]) -> Json:
    """Return the JSON, and add the arrays to `arrays` under names that start with `name`."""
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        fields = {field: flatten(getattr(value, field), f"{name}.{field}", arrays) for field in names}
        return {"record": type(value).__name__, "fields": fields}
    if isinstance(value, Enum):
        return {"record": type(value).__name__, "fields": {"value": value.value}}
    if isinstance(value, list | tuple):
        return [flatten(item, f"{name}.{place}", arrays) for place, item in enumerate(value)]
    if isinstance(value, sp.csr_matrix | sp.csr_array):
        arrays.update({f"{name}_{part}": getattr(value, part) for part in CSR_PARTS})
    elif not isinstance(value, np.ndarray):
        return value
    elif value.dtype == object:
        return {"objects": value.tolist()}
    else:
        arrays[name] = value
    return {"array": name, "shape": list(value.shape), "kind": value.dtype.kind}


def rebuild(node: Json, arrays: np.lib.npyio.NpzFile, makers: Mapping[str, Callable[..., object]]) -> Json:
    """The reverse of `flatten`. Only the records that `makers` names can be made.

    Raises:
        ValueError: An array is not the one that was written.
    """
    if isinstance(node, list):
        return [rebuild(item, arrays, makers) for item in node]
    if not isinstance(node, dict):
        return node
    if "objects" in node:
        return np.array(node["objects"], object)
    if "record" in node:
        fields = {name: rebuild(field, arrays, makers) for name, field in node["fields"].items()}
        return makers[node["record"]](**fields)
    name = node["array"]
    if name not in arrays and f"{name}_data" not in arrays:
        raise KeyError(name)
    array = read_array(arrays, name, "")
    found = {"shape": list(array.shape), "kind": array.dtype.kind}
    if any(node.get(fact, value) != value for fact, value in found.items()):  # format 1 recorded neither
        raise ValueError(f"{name} is {array.dtype} of shape {array.shape}, which is not what was saved")
    return array
