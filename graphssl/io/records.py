"""Dataclasses of arrays and plain values, as JSON that points at named arrays."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.io.npz import CSR_PARTS, read_array


def flatten(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """Return the JSON, and add the arrays to `arrays` under names that start with `name`."""
    if dataclasses.is_dataclass(value):
        fields = {
            f.name: flatten(getattr(value, f.name), f"{name}.{f.name}", arrays) for f in dataclasses.fields(value)
        }
        return {"record": type(value).__name__, "fields": fields}
    if isinstance(value, list):
        return [flatten(item, f"{name}.{place}", arrays) for place, item in enumerate(value)]
    if sp.issparse(value):
        arrays.update({f"{name}_{part}": getattr(value, part) for part in CSR_PARTS})
    elif not isinstance(value, np.ndarray):
        return value
    elif value.dtype == object:
        return {"objects": value.tolist()}
    else:
        arrays[name] = value
    return {"array": name}


def rebuild(node: Any, arrays: Any, records: Sequence[type]) -> Any:
    """The reverse of `flatten`. Only the dataclasses in `records` can be made."""
    if isinstance(node, list):
        return [rebuild(item, arrays, records) for item in node]
    if not isinstance(node, dict):
        return node
    if "array" in node:
        return read_array(arrays, node["array"], "")
    if "objects" in node:
        return np.array(node["objects"], object)
    record = {record.__name__: record for record in records}[node["record"]]
    return record(**{name: rebuild(field, arrays, records) for name, field in node["fields"].items()})
