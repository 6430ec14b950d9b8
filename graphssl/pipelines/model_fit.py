"""Makes a `Model` from a finished run."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from graphssl.confidence.status import INFERRED
from graphssl.data.labels import Labels, is_missing
from graphssl.data.schema import Schema
from graphssl.data.targets import CLASSES
from graphssl.errors import InputError
from graphssl.features.spectrum import COMPONENTS
from graphssl.graphs.points import SCALE_NEIGHBORS
from graphssl.learners.discriminant import fit_guesses
from graphssl.neighbors.exact import search_within
from graphssl.neighbors.search import unpack
from graphssl.neighbors.space import make_space
from graphssl.pipelines.model import LinearVote, Model
from graphssl.pipelines.scores import KernelScores
from graphssl.pipelines.stages import LabelledGraph
from graphssl.runtime.rows import sample_rows

LINEAR_SHARES = (0, 0.25, 0.5, 0.75, 1)
# Inferred rows: enough for a covariance of up to 128 columns, the fewest worth a fit, and those that judge the shares.
FITTED_ROWS = 8192
FEWEST_ROWS = 100
TRIED_ROWS = 500


def fit_model(
    linked: LabelledGraph,
    schema: Schema,
    values: np.ndarray,
    status_codes: np.ndarray,
    kernel: KernelScores | None = None,
    tries_linear: bool = False,
) -> Model:
    """Copies the prepared rows and their `values`: probabilities of classes or tags, or numbers."""
    points = linked.points
    if points is None or points.prepared is None:
        raise InputError("Labelling new rows needs the features: pass X to propagate, and the graph as graph=.")
    matrix = points.prepared.matrix
    if points.search.metric == "precomputed":
        rows = sp.csr_matrix(matrix.shape)  # new rows bring their own distances
    else:
        rows = matrix.copy() if sp.issparse(matrix) else np.array(matrix)
    targets = linked.targets
    model = Model(
        task=CLASSES if isinstance(targets, Labels) else targets.task,
        schema=schema,
        preparation=points.prepared.preparation,
        search=points.search,
        rows=rows,
        radii=points.radii,
        values=values.copy(),
        status_codes=status_codes.copy(),
        classes=targets.classes if isinstance(targets, Labels) else np.empty(0),
        marker=_plain_marker(targets.marker) if isinstance(targets, Labels) else None,
        tag_names=None if isinstance(targets, Labels) else targets.names,
        kernel=kernel,
    )
    is_narrow = isinstance(rows, np.ndarray) and 1 < rows.shape[1] <= COMPONENTS + 1
    return replace(model, linear=_fit_linear_vote(model)) if tries_linear and is_narrow else model


def _plain_marker(marker: object) -> object:
    """pandas' NA and NaT cannot be saved, and mean what None does."""
    return None if is_missing(marker) and not isinstance(marker, str | float) else marker


def _fit_linear_vote(model: Model) -> LinearVote | None:
    """A linear fit to the answer, with the share that best restores fitted rows from the others."""
    inferred = sample_rows(np.flatnonzero(model.status_codes == INFERRED), FITTED_ROWS)
    if len(inferred) < FEWEST_ROWS:
        return None
    codes = model.values[inferred].argmax(axis=1)
    linear, _ = fit_guesses(model.rows[inferred].astype(float), codes, len(model.classes))
    vote = LinearVote(linear.slopes, linear.intercepts, share=1.0)

    tried = sample_rows(np.arange(len(inferred)), TRIED_ROWS)
    space = make_space(model.rows, model.search.metric)
    lists = search_within(space, SCALE_NEIGHBORS, inferred[tried])
    nearby = model.average(*unpack(space, lists, SCALE_NEIGHBORS)).values
    votes = vote.probabilities(model.rows[inferred[tried]])
    hits = [(((1 - share) * nearby + share * votes).argmax(axis=1) == codes[tried]).sum() for share in LINEAR_SHARES]
    share = LINEAR_SHARES[np.argmax(hits)]
    return replace(vote, share=share) if share else None
