"""β for the default's answers. benchmarks/fit_confidence.py writes this file; do not edit it."""

FITTED: dict[str, list[float]] = {"with opinion": [0.87, -0.21, -0.36, -7.34, -0.84, 0.22, 0.34, 0.44, 1.39, 4.8]}
