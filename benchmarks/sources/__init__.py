"""The parts of fetch.py. A reader takes a source's files and options, and returns `X`, `y_true` and other arrays."""
