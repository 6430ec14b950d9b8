"""The scikit-learn face."""

from graphssl.estimators.drop_in import LabelPropagation, LabelSpreading
from graphssl.estimators.graph import GraphClassifier, GraphRegressor
from graphssl.estimators.splitter import HideLabels

__all__ = ["GraphClassifier", "GraphRegressor", "HideLabels", "LabelPropagation", "LabelSpreading"]
