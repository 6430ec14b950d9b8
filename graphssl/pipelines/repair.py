"""Propagation that distrusts the labels that look wrong."""

from dataclasses import replace

import numpy as np

from graphssl.audit import audit_setup
from graphssl.confidence.status import GIVEN, REPAIRED
from graphssl.data.labels import Labels
from graphssl.methods import WNLL, Auto
from graphssl.methods.method import LABEL_WEIGHTS
from graphssl.pipelines.classify import classify
from graphssl.pipelines.result import Result
from graphssl.pipelines.setup import Setup

DOUBT_POWER = 1.5
SOFTENING = 4


def classify_with_repair(setup: Setup, is_trusted: np.ndarray | None) -> Result:
    """Weigh each label by its chance of being right, or drop the flagged ones if the method takes no weights.

    A flagged label is replaced only where its neighbours then favour another class.
    """
    labels = setup.targets
    assert isinstance(labels, Labels)
    audit = audit_setup(setup, is_trusted)
    suspects = audit.rows[audit.flagged]
    if LABEL_WEIGHTS in setup.method.supports:
        trust = (1.001 - audit.score[np.argsort(audit.rows)]) ** DOUBT_POWER
        if isinstance(setup.method, Auto | WNLL):  # their boost lets one label sway a region, so noise takes it back
            trust *= max(1, len(setup.graph) / len(trust) / 2) ** -min(1, SOFTENING * audit.score.mean())
        result = classify(replace(setup, trust=trust if setup.trust is None else trust * setup.trust))
    else:
        codes = labels.codes.copy()
        codes[suspects] = -1
        soft = None if labels.soft is None else labels.soft[codes[labels.rows] >= 0]
        result = classify(replace(setup, targets=replace(labels, codes=codes, soft=soft)))
    assert result.codes is not None
    result.audit, sureness, given = audit, result.sureness, labels.codes[suspects]
    around = setup.graph.weights[suspects] @ sureness.probabilities
    is_changed = around.max(axis=1) > around[np.arange(len(given)), given]
    around[~is_changed] = np.eye(len(labels.classes))[given[~is_changed]]
    sureness.probabilities[suspects] = around = around / around.sum(axis=1, keepdims=True)
    result.codes[suspects], sureness.confidence[suspects] = around.argmax(axis=1), around.max(axis=1)
    result.status_codes[suspects] = np.where(is_changed, REPAIRED, GIVEN)
    result.labels = labels.decode(result.codes)
    return result
