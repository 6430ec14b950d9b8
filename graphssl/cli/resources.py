"""The options that say where a command runs."""

import argparse
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from graphssl.errors import InputError, check_count, import_extra
from graphssl.runtime.resources import use_resources

if TYPE_CHECKING:
    from distributed import Client

PATIENCE = 10  # seconds to wait for a scheduler, and then for its first worker


def add_resources(parser: argparse.ArgumentParser, may_move: bool) -> None:
    group = parser.add_argument_group("resources")
    group.add_argument("-j", "--jobs", type=int, dest="n_jobs", metavar="N", help="threads (default: every core)")
    parser.set_defaults(device=None, scheduler=None, workers=None)
    if may_move:
        add = group.add_mutually_exclusive_group().add_argument
        add("--device", metavar="NAME", help="cuda, to search and solve on a GPU")
        add("--scheduler", metavar="ADDRESS", help="of a Dask cluster to search and solve on")
        add("--workers", type=int, metavar="N", help="start a Dask cluster of N processes on this machine")


@contextmanager
def resources(args: argparse.Namespace) -> Iterator[None]:
    with ExitStack() as stack:
        client = None if args.scheduler is None and args.workers is None else _connect(args, stack)
        with use_resources(args.n_jobs, args.device, client):
            yield


def _connect(args: argparse.Namespace, stack: ExitStack) -> "Client":
    distributed = import_extra("distributed", "cluster")
    address = args.scheduler
    if address is None:
        check_count("--workers", args.workers)
        cluster = distributed.LocalCluster(
            n_workers=args.workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.ERROR,
        )
        address = stack.enter_context(cluster)
    try:
        client = stack.enter_context(distributed.Client(address, timeout=PATIENCE))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {args.scheduler}: {error}.") from None
    try:
        client.wait_for_workers(1, PATIENCE)
    except TimeoutError:
        raise InputError(f"The Dask scheduler at {args.scheduler} has no workers.") from None
    return client
