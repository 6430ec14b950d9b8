"""Times a fixed spread of jobs under two checkouts of graphssl, and says how far their answers agree.

Each checkout has a process of its own, in this environment. The two take turns at each job after one untimed run, and
the best time of each counts. "Agreement" is the share of labels, edges, neighbours or chosen rows that they have in
common. The exit status is 1 if a job fails or is slower.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from harness import header, row

HERE = Path(__file__).resolve().parent
FEWEST_ROUNDS = 2
MOST_ROUNDS = 20
JOB_SECONDS = 1.0  # for both checkouts together, which makes about four minutes in all on two cores
# A job is slower if it loses by both of these. One that seems so gets as many rounds again, to rule out a busy moment.
SLOWER_SHARE = 0.1
SLOWER_SECONDS = 0.002


class JobError(Exception):
    pass


class Worker:
    """A process of version_jobs.py."""

    def __init__(self, checkout, process, folder):
        self.checkout = checkout
        self._process = process
        self._folder = folder
        greeting = self._read()
        if not Path(greeting["package"]).is_relative_to(checkout):
            sys.exit(f"{checkout} is not a checkout of graphssl: {greeting['package']} was imported instead.")
        self.jobs = greeting["jobs"]

    def _read(self):
        line = self._process.stdout.readline()
        if not line:
            sys.exit(f"The process for {self.checkout} has ended.")
        return json.loads(line)

    def start(self, job):
        print(job, file=self._process.stdin, flush=True)

    def finish(self):
        """The reply, which has `seconds` or `error`."""
        return self._read()

    def seconds(self, job):
        self.start(job)
        reply = self.finish()
        if "error" in reply:
            raise JobError(f"{self.checkout}: {reply['error']}")
        return reply["seconds"]

    def answer(self):
        return np.unique(np.load(self._folder / "answer.npy"))


@contextmanager
def worker_for(checkout):
    command = [sys.executable, HERE / "version_jobs.py"]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, env=environment, **pipes) as process,
    ):
        yield Worker(checkout, process, Path(folder))


def is_slower(old_seconds, new_seconds):
    return new_seconds - old_seconds > max(SLOWER_SHARE * old_seconds, SLOWER_SECONDS)


def take_turns(job, workers):
    """Each worker's best time. Who goes first alternates."""
    times = {worker: [] for worker in workers}
    for number in range(MOST_ROUNDS):
        for worker in reversed(workers) if number % 2 else workers:
            times[worker].append(worker.seconds(job))
        if number + 1 >= FEWEST_ROUNDS and sum(map(sum, times.values())) > JOB_SECONDS:
            break
    return np.array([min(times[worker]) for worker in workers])


def best_times(job, workers):
    for worker in workers:  # the untimed run may compile, so both do it at once
        worker.start(job)
    for worker in workers:
        worker.finish()
    times = take_turns(job, workers)
    if is_slower(*times):
        times = np.minimum(times, take_turns(job, workers))
    return times


def agreement(first, second):
    most = max(len(first), len(second))
    return len(np.intersect1d(first, second)) / most if most else 1.0


def compare(old, new, jobs):
    """Prints the tables, and returns the jobs that failed or were slower."""
    ratios = defaultdict(list)
    lost = []
    header("Job", "Old, ms", "New, ms", "Old ÷ new", "Agreement", "")
    for job in jobs:
        try:
            old_seconds, new_seconds = best_times(job, (old, new))
        except JobError as error:
            row(job, "", "", "", "", f"**failed** under {error}")
            lost.append(job)
            continue
        verdict = ""
        if is_slower(old_seconds, new_seconds):
            verdict = "**slower**"
            lost.append(job)
        ratio = old_seconds / new_seconds
        shared = agreement(old.answer(), new.answer())
        row(job, f"{1e3 * old_seconds:,.1f}", f"{1e3 * new_seconds:,.1f}", f"{ratio:.2f}", f"{shared:.1%}", verdict)
        kind = job.split()[0].rstrip(",")
        ratios["all"].append(ratio)
        ratios[kind].append(ratio)
    print()
    header("Jobs", "Number", "Old ÷ new, geometric mean", "Least")
    for kind, values in ratios.items():
        row(kind, len(values), f"{geometric_mean(values):.2f}", f"{min(values):.2f}")
    return lost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path, help="the checkout to compare with")
    parser.add_argument("parts", nargs="*", help="run only the jobs whose names hold one of these")
    parser.add_argument("--new", type=Path, default=HERE.parent, help="default: this checkout")
    args = parser.parse_args()
    with worker_for(args.old.resolve()) as old, worker_for(args.new.resolve()) as new:
        jobs = [job for job in new.jobs if not args.parts or any(part in job for part in args.parts)]
        if not jobs:
            parser.error(f"no job has such a name; they are: {'; '.join(new.jobs)}")
        lost = compare(old, new, jobs)
    print(f"\nFailed or slower: {'; '.join(lost) or 'none'}")
    return 1 if lost else 0


if __name__ == "__main__":
    sys.exit(main())
