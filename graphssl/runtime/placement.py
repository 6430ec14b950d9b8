"""Where the work runs: threads, a GPU, or a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from graphssl.errors import InputError, import_extra
from graphssl.runtime.tensors import is_tensor
from graphssl.runtime.threads import use_threads

# Runs the GPU's code on PyTorch's CPU tensors, to test it where there is no GPU.
TORCH_CPU = "torch-cpu"


class Placement(NamedTuple):
    device: Any = None  # a torch.device
    client: Any = None  # a distributed.Client


_current: ContextVar[Placement | None] = ContextVar("placement", default=None)


def placement() -> Placement:
    return _current.get() or Placement()


@contextmanager
def placed(where: Placement) -> Iterator[None]:
    token = _current.set(where)
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def use_resources(n_jobs: int | None, device: Any = None, client: Any = None, X: Any = None) -> Iterator[None]:
    """None keeps the enclosing choice, except that a GPU tensor X is worked on where it is."""
    if device is None and client is None and is_tensor(X) and X.is_cuda:
        device = X.device
    where = placement() if device is None and client is None else Placement(_check_device(device), client)
    if client is not None and not hasattr(client, "scheduler_info"):
        raise InputError(f"client must be a dask.distributed.Client, not a {type(client).__name__}.")
    if where.device is not None and where.client is not None:
        raise InputError("device and client cannot be combined: a cluster's workers use their CPUs.")
    with use_threads(n_jobs), placed(where):
        yield


def _check_device(device: Any) -> Any:
    name = "cpu" if device is None else str(device)
    if name == "cpu":
        return None
    kind, colon, number = name.partition(":")
    if name != TORCH_CPU and (kind != "cuda" or (colon and not number.isdecimal())):
        raise InputError(f"device must be 'cpu', 'cuda' or one such as 'cuda:1', not {device!r}.")
    torch = import_extra("torch", "gpu")
    if name != TORCH_CPU and int(number or 0) >= (found := torch.cuda.device_count()):
        raise InputError(
            f"{name} was asked for, but PyTorch {torch.__version__} finds {found or 'no'} CUDA GPU{'s' * (found > 1)}. "
            "Leave the device out to run on the CPU."
        )
    return torch.device("cpu" if name == TORCH_CPU else name)
