"""The `graphssl` command. Exit status: 0 done, 2 bad input or usage, 1 anything else."""

from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # the process is ours, and Ctrl-C should work during the slow imports too
        from graphssl.cli.interrupt import exit_on_interrupt

        exit_on_interrupt()
    from graphssl.cli.dispatch import run

    return run(argv)
