"""β for the default's answers. benchmarks/fit_confidence.py writes this file; do not edit it."""

FITTED: dict[str, list[float]] = {"with opinion": [0.72, -0.3, 0.36, -5.46, -0.88, 0.69, 0.78, 0.28, 1.41, -0.14]}
