"""How work runs: compilation, vector instructions, threads, memory, progress, and the choice of back end.

The rule for back ends is in `graphssl.runtime.resources`.
"""
