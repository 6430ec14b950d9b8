"""Labels for some rows, with how sure each is."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from graphssl.confidence.status import DISTANT, GIVEN, STATUSES, UNREACHED
from graphssl.data.targets import REGRESSION

if TYPE_CHECKING:
    import pandas

    from graphssl.confidence.calibration import Accuracy

CLASSES_SHOWN = 12
_CALIBRATING = threading.RLock()


@dataclass
class Sureness:
    probabilities: Any
    confidence: np.ndarray
    accuracy: "Accuracy | None" = None


@dataclass(eq=False, repr=False, kw_only=True)
class Prediction:
    """One entry per row, in the caller's order.

    Attributes:
        labels: (n,) in the caller's own values; the unlabelled marker where a row is unreached.
            For tags, (n, m) 0s and 1s, or -1 if unreached. For regression, the numbers, or NaN.
        classes: (c,) sorted; empty for tags and regression.
        probabilities: (n, c), with rows that sum to 1. For tags, each one's own; for regression, no columns.
            A sparse array after `top=`.
        confidence: (n,) the probability that the label is right. For tags, that of the least sure; NaN on
            the rows that regression inferred.
    """

    labels: np.ndarray
    classes: np.ndarray
    codes: np.ndarray | None
    status_codes: np.ndarray
    so_far: Sureness  # `refine` calibrates it, in place
    refine: Callable[[], Sureness] | None = None

    @property
    def sureness(self) -> Sureness:
        """Calibration refits the method a few times, so it waits until it is asked for."""
        with _CALIBRATING:
            if self.refine:
                self.so_far, self.refine = self.refine(), None
        return self.so_far

    @property
    def probabilities(self) -> Any:
        return self.sureness.probabilities

    @property
    def confidence(self) -> np.ndarray:
        return self.sureness.confidence

    @classmethod
    def of_values(cls, task: str, values: np.ndarray, status: np.ndarray) -> "Prediction":
        if task == REGRESSION:
            labels, probabilities = values, np.empty((len(values), 0))
            confidence = np.where(status == GIVEN, 1, np.nan)
        else:
            labels, probabilities = (values > 0.5).astype(int), values
            confidence = np.maximum(values, 1 - values).reshape(len(values), -1).min(axis=1)
            labels[status == UNREACHED] = -1
            confidence[status == DISTANT] /= 2
        confidence[status == UNREACHED] = 0
        return cls(
            labels=labels,
            classes=np.empty(0),
            so_far=Sureness(probabilities, confidence),
            codes=None,
            status_codes=status,
        )

    @cached_property
    def status(self) -> np.ndarray:
        """(n,) "given", "inferred", "distant", "unreached" or "repaired"."""
        return np.array(STATUSES)[self.status_codes]

    def columns(self) -> dict[str, Any]:
        """`id`, `label`, `confidence` and `status`; several outputs are `label_0`, `label_1`, ..."""
        wide = {f"label_{i}": column for i, column in enumerate(self.labels.T)} if self.labels.ndim > 1 else None
        return {
            "id": self._ids(),
            **(wide or {"label": self.labels}),
            "confidence": self.confidence,
            "status": self.status,
        }

    def to_frame(self) -> "pandas.DataFrame":
        """The `columns` as a table."""
        import pandas

        return pandas.DataFrame(self.columns())

    def summary(self) -> str:
        """A few lines on what was done and what came out."""
        return "\n".join(f"{name:<9}{text}" for name, text in self.summary_lines())

    def facts(self) -> dict[str, Any]:
        """The summary as plain data."""
        counts = np.bincount(self.status_codes, minlength=len(STATUSES)).tolist()
        sizes = (
            [] if self.codes is None else np.bincount(self.codes[self.codes >= 0], minlength=len(self.classes)).tolist()
        )
        classes = dict(zip(map(str, self.classes), sizes, strict=True))
        return {"rows": len(self.labels), "status": dict(zip(STATUSES, counts, strict=True)), "classes": classes}

    def __repr__(self) -> str:
        return self.summary()

    def _ids(self) -> Sequence[Any] | np.ndarray:
        return np.arange(len(self.labels))

    def summary_lines(self) -> list[tuple[str, str]]:
        counts = np.bincount(self.status_codes, minlength=len(STATUSES))
        statuses = ", ".join(f"{count:,} {name}" for name, count in zip(STATUSES, counts, strict=True) if count)
        lines = [("rows", f"{len(self.labels):,}: {statuses}")]
        if self.codes is not None:
            shares = np.bincount(self.codes[self.codes >= 0], minlength=len(self.classes)) / len(self.codes)
            shown = np.sort(np.argsort(-shares, kind="stable")[:CLASSES_SHOWN])
            hidden = f", and {len(shares) - len(shown):,} smaller" if len(shown) < len(shares) else ""
            listed = ", ".join(f"{self.classes[code]} ({shares[code]:.1%})" for code in shown)
            lines.append(("classes", f"{len(shares):,}: {listed}{hidden}"))
        return lines
