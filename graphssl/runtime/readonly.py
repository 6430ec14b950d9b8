"""Arrays that are handed out, and that the receiver cannot change by accident."""

from typing import TypeVar

import numpy as np
import scipy.sparse as sp

Value = TypeVar("Value")


def read_only(value: Value) -> Value:
    """A read-only view of an array or a CSR array; any other value as it is.

    The original stays writable, which matters inside the package: Numba compiles again for a read-only argument.
    """
    if isinstance(value, sp.csr_array):
        parts = read_only(value.data), read_only(value.indices), read_only(value.indptr)
        return sp.csr_array(parts, shape=value.shape)
    if not isinstance(value, np.ndarray):
        return value
    view = value.view()
    view.flags.writeable = False
    return view


class ReadOnlyArrays:
    """A base for frozen dataclasses, whose array fields become read-only views."""

    def __post_init__(self) -> None:
        fields = vars(self)
        fields.update({name: read_only(value) for name, value in fields.items()})

    def __setstate__(self, fields: dict[str, object]) -> None:
        vars(self).update(fields)
        self.__post_init__()
