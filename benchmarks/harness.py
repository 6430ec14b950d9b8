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


def run_cases(description, *functions):
    """Call the functions that the command line names, or else all, with the data folder."""
    cases = {function.__name__: function for function in functions}
    args = arguments(description, cases)
    for name in args.cases:
        if name not in cases:
            sys.exit(f"There is no case {name!r}; choose from {', '.join(cases)}.")
    for name in args.cases:
        cases[name](args.data)
        print()


def timed(call):
    """The seconds that one run takes, and its answer."""
    time.sleep(0.1)  # lets the previous library's idle threads stop spinning
    started = time.perf_counter()
    answer = call()
    return time.perf_counter() - started, answer


def best_time(call, repeats=7, budget=4.0):
    """The quickest of several runs, and the last answer. Repeats stop once they have used the budget."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        seconds, answer = timed(call)
        times.append(seconds)
    return min(times), answer


def run_python(*args, **environment):
    """Returns the peak memory in bytes (Linux). A child starts from its parent's peak, so keep this process small."""
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | environment
    _, status, usage = os.wait4(subprocess.Popen([sys.executable, *args], env=env).pid, 0)
    assert not status
    return usage.ru_maxrss * 1024


def installed(package):
    if find_spec(package):
        return True
    print(f"({package} is not installed, and is left out)")
    return False


def header(*names):
    row(*names)
    columns = "|".join(map(str, names)).count("|") + 1
    print("|" + "---|" * columns)


def row(*cells):
    texts = [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells]
    print("| " + " | ".join(texts) + " |", flush=True)
