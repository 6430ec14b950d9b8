"""How work runs: compilation, vector instructions, threads and progress."""
