"""Ranks the given labels by how wrong they look."""

from graphssl.audit.run import DETECTORS, Audit, audit_problem

__all__ = ["DETECTORS", "Audit", "audit_problem"]
