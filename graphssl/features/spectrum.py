"""Separates structure from noise by the principal components."""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import eigh_tridiagonal
from scipy.linalg.lapack import dormqr, dsytrd

from graphssl.features.outliers import ordinary_rows
from graphssl.runtime.rows import Matrix
from graphssl.runtime.threads import run_tasks, spans

COMPONENTS = 127  # with the lift, a whole number of vector registers
EXACT_COLUMNS = 1024
FLOOR = 0.02
SHRINK, WHITEN = 0.75, 0.125


def denoising_projection(sample: Matrix) -> tuple[np.ndarray, np.ndarray, float] | None:
    """The projection, its offset, and the projected rows' typical length; None if the rows are all alike.

    A component of variance λ is weighted by (1 - noise/λ)^¾ / λ^⅛: those within the noise all but vanish, and
    the strongest dominate a little less. The noise level is the upper edge of Marchenko and Pastur's law
    fitted to the variances' median or lowest decile, or the variance of the last component kept if that is higher.
    """
    sample = sample if sp.issparse(sample) else sample[ordinary_rows(sample)]
    rows, columns = sample.shape
    mean = np.asarray(sample.mean(axis=0, dtype=float)).ravel().astype(np.float32)
    is_exact = not sp.issparse(sample) and min(rows, columns) <= EXACT_COLUMNS
    variances, axes = _all_components(sample - mean) if is_exact else top_components(sample, mean, COMPONENTS + 17, 5)
    real = variances > 1e-7 * variances[0]
    if not real.any() or variances[0] < 1e-12 * (mean @ mean):
        return None
    noise = 0.0
    if is_exact:
        ratio = min(rows, columns) / max(rows, columns)
        # Noise is a flat tail. Where the variances keep falling, as in features reduced already, the median is signal.
        by_tail = np.quantile(variances[real], 0.1) / (1 - 0.8 * np.sqrt(ratio)) ** 2
        noise = min(np.median(variances) / (1 - ratio / 3), by_tail) * (1 + np.sqrt(ratio)) ** 2
    if real.sum() > COMPONENTS:
        noise = max(noise, variances[COMPONENTS])
    kept = min(real.sum(), COMPONENTS)
    # The lift adds a column. Where that would start another vector register, a component that is all noise makes way.
    kept -= kept % 16 == 0 and variances[kept - 1] < noise
    variances, axes = variances[:kept], axes[:, :kept]
    weights = np.maximum(1 - noise / variances, FLOOR) ** SHRINK / variances**WHITEN
    projection = np.ascontiguousarray(axes * weights, np.float32)
    return projection, mean @ projection, float(np.sqrt(variances @ weights**2))


def _all_components(centred: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every variance and the leading axes, through the smaller of the two Gram matrices."""
    tall = centred if len(centred) >= centred.shape[1] else centred.T
    gram = np.asarray(sum(run_tasks(lambda part: (tall[part].T @ tall[part]).astype(float), spans(len(tall), 2048))))
    # These are the steps of `eigh`, which would spend half of its time turning back vectors that are not kept.
    reflectors, diagonal, off_diagonal, scales, _ = dsytrd(gram.T, lower=True, lwork=64 * len(gram), overwrite_a=True)
    values, vectors = eigh_tridiagonal(diagonal, off_diagonal)
    values, vectors = np.maximum(values[::-1], 0), vectors[:, ::-1][:, :COMPONENTS]
    if len(gram) > 1:
        vectors[1:] = dormqr("L", "N", reflectors[1:, :-1], scales, vectors[1:], 128 * COMPONENTS)[0]
    if tall is not centred:
        vectors = tall @ (vectors / np.sqrt(np.maximum(values[:COMPONENTS], 1e-60))).astype(tall.dtype)
    return values / len(centred), vectors


def top_components(sample: Matrix, mean: np.ndarray, width: int, rounds: int) -> tuple[np.ndarray, np.ndarray]:
    """Randomised subspace iteration (Halko, Martinsson and Tropp 2011), centring on the fly."""
    width = min(width, *sample.shape)
    basis = np.random.default_rng(0).standard_normal((sample.shape[0], width), np.float32)

    def to_columns(block: np.ndarray) -> np.ndarray:
        return np.asarray(sample.T @ (block - block.mean(axis=0)))

    for _ in range(rounds):
        parts = [basis[:, part] for part in spans(width, max(32, -(-width // 2)))]
        images = np.concatenate(run_tasks(lambda part: sample @ to_columns(part), parts), axis=1)
        images = (images - images.mean(axis=0)).astype(float)
        values, vectors = np.linalg.eigh(images.T @ images)
        kept = values > 1e-12 * values[-1]
        basis, width = (images @ (vectors[:, kept] / np.sqrt(values[kept]))).astype(np.float32), kept.sum()
        if not width:
            return np.zeros(1), np.zeros((len(mean), 1))
    axes = to_columns(basis)
    values, vectors = np.linalg.eigh((axes.T @ axes).astype(float))
    values = np.maximum(values[::-1], 1e-300)
    return values / sample.shape[0], axes @ (vectors[:, ::-1] / np.sqrt(values))
