"""Timing and tables for the benchmarks."""

import argparse
import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path


def arguments(description, cases=()):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the data folder; see benchmarks/README.md")
    parser.add_argument("cases", nargs="*", default=list(cases), help=f"default: {' '.join(cases)}")
    return parser.parse_args()


def best_time(call, repeats=7, budget=4.0):
    """The quickest of several runs, and the last answer. Repeats stop once they have used the budget."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        time.sleep(0.1)  # lets the previous library's idle threads stop spinning
        started = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - started)
    return min(times), answer


def run_python(*args, **environment):
    """Returns the peak memory in bytes (Linux). A child starts from its parent's peak, so keep this process small."""
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment
    _, status, usage = os.wait4(subprocess.Popen([sys.executable, *args], env=env).pid, 0)
    assert not status
    return usage.ru_maxrss * 1024


def installed(package):
    if not find_spec(package):
        print(f"({package} is not installed, and is left out)")
    return find_spec(package) is not None


def header(*names):
    row(*names)
    print("|" + "---|" * ("|".join(map(str, names)).count("|") + 1))


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )
