"""Single Gaussians of a chunk in each parametric space (IV.B), and their distances (IV.C)."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from talktrack.jit import Direct, kernel
from talktrack.speakers.features import CEPSTRA, MOVING_CEPSTRA, ORDER
from talktrack.types import Floats, Integers

_MFCC_WIDTH = CEPSTRA + 2 * MOVING_CEPSTRA
WIDTH = _MFCC_WIDTH + 3 * ORDER
"""A frame's MFCC and LSP side by side."""
SPACES = {
    "MFCC_s": np.arange(CEPSTRA),
    "MFCC_d": np.r_[:MOVING_CEPSTRA, CEPSTRA : CEPSTRA + MOVING_CEPSTRA],
    "MFCC_a": np.r_[:MOVING_CEPSTRA, CEPSTRA:_MFCC_WIDTH],
    "LSP_s": _MFCC_WIDTH + np.arange(ORDER),
    "LSP_d": _MFCC_WIDTH + np.arange(2 * ORDER),
    "LSP_a": _MFCC_WIDTH + np.arange(3 * ORDER),
}
"""Each space's columns."""
_MODELS = [
    (space, model)
    for space, model in product(SPACES, ("full", "diagonal"))
    if model == "full" or space.startswith("MFCC")
]
_TINY = 1e-12
_METRICS = ("BIC", "KL_a", "KL_h", "AHS", "T2")


class Triplet(NamedTuple):
    """One of the paper's distances: a parametric space, a model and a metric."""

    space: str
    model: str
    metric: str


_ALL = [Triplet(*model, metric) for model, metric in product(_MODELS, _METRICS)]
_VALID = np.array([t.metric != "T2" or t.space.endswith("_s") for t in _ALL])
TRIPLETS = tuple(triplet for triplet, valid in zip(_ALL, _VALID, strict=True) if valid)
_SIZES = np.array([len(SPACES[space]) for space, _ in _MODELS])
_FULL = np.array([model == "full" for _, model in _MODELS])
_COLUMNS = np.array([np.resize(SPACES[space], _SIZES.max()) for space, _ in _MODELS])


class Gaussians(NamedTuple):
    """One for each valid space and model. Matrices lie end to end, and a diagonal one as a row."""

    frames: float
    means: Floats
    """(models, the largest dimension)."""
    covariances: Floats
    precisions: Floats
    log_determinants: Floats


def fit_gaussians(frames: float, mean: Floats, covariance: Floats) -> Gaussians:
    """From the mean and the covariance of all `WIDTH` columns."""
    return Gaussians(float(frames), *_fit(mean, covariance, _COLUMNS, _SIZES, _FULL))


def gaussian_distances(a: Gaussians, b: Gaussians) -> Floats:
    """The value of each of `TRIPLETS`. For ΔBIC it is the θ at which (1) is zero."""
    distances: Floats = _compare.run(a, b, _SIZES, _FULL).ravel()[_VALID]
    return distances


@kernel
def _fit(
    mean: Floats, covariance: Floats, columns: Integers, sizes: Integers, full: Integers
) -> tuple[Floats, Floats, Floats, Floats]:
    total = 0
    for model, d in enumerate(sizes):
        total += d * d if full[model] else d
    means, log_determinants = np.zeros(columns.shape), np.zeros(len(sizes))
    covariances, precisions, start = np.empty(total), np.empty(total), 0
    for model, d in enumerate(sizes):
        at = columns[model]
        for i in range(d):
            means[model, i] = mean[at[i]]
        if full[model]:
            own = covariances[start : start + d * d].reshape(d, d)
            for i in range(d):
                for j in range(d):
                    own[i, j] = covariance[at[i], at[j]]
            log_determinants[model] = _invert(own, precisions[start : start + d * d].reshape(d, d))
        else:
            for i in range(d):
                covariances[start + i] = covariance[at[i], at[i]]
                precisions[start + i] = 1 / covariance[at[i], at[i]]
                log_determinants[model] += math.log(covariance[at[i], at[i]])
        start += d * d if full[model] else d
    return means, covariances, precisions, log_determinants


@kernel
def _distances(a: Gaussians, b: Gaussians, sizes: Integers, full: Integers) -> Floats:
    """(models, metrics)."""
    distances, frames, start = np.empty((len(sizes), 5)), a.frames + b.frames, 0
    share_a, share_b = a.frames / frames, b.frames / frames
    for model, d in enumerate(sizes):
        stop = start + (d * d if full[model] else d)
        cov_a, cov_b = a.covariances[start:stop], b.covariances[start:stop]
        inv_a, inv_b = a.precisions[start:stop], b.precisions[start:stop]
        mean_a, mean_b = a.means[model, :d], b.means[model, :d]
        gap, pooled = np.empty(d), np.empty(stop - start)
        for i in range(d):
            gap[i] = mean_a[i] - mean_b[i]
        for i in range(len(pooled)):
            pooled[i] = share_a * cov_a[i] + share_b * cov_b[i]
        log_union, spread = _unite(pooled, gap, share_a * share_b)
        log_a, log_b = a.log_determinants[model], b.log_determinants[model]
        # The generalized likelihood ratio (2), and the count of parameters (4)
        glr = (frames * log_union - a.frames * log_a - b.frames * log_b) / 2
        parameters = d + d * (d + 1) / 2 if full[model] else 2 * d
        trace_ab, trace_ba = _dot(cov_a, inv_b), _dot(cov_b, inv_a)
        # The Kullback-Leibler divergence (5), in both directions
        kl_ab = (log_b - log_a + trace_ab + _dot(gap, _times(inv_b, gap)) - d) / 2
        kl_ba = (log_a - log_b + trace_ba + _dot(gap, _times(inv_a, gap)) - d) / 2
        sphericity = _moment_trace(cov_a, mean_a, inv_b, mean_b, trace_ab) * _moment_trace(
            cov_b, mean_b, inv_a, mean_a, trace_ba
        )
        distances[model, 0] = glr / (parameters * math.log(frames) / 2)  # ΔBIC (1, 3)
        distances[model, 1] = (kl_ab + kl_ba) / 2
        distances[model, 2] = 2 / (1 / max(kl_ab, _TINY) + 1 / max(kl_ba, _TINY))
        distances[model, 3] = math.log(sphericity / d**2)  # Arithmetic-harmonic sphericity (6)
        distances[model, 4] = frames * share_a * share_b * spread  # Hotelling's T² (7)
        start = stop
    return distances


@kernel
def _unite(pooled: Floats, gap: Floats, weight: float) -> tuple[float, float]:
    """log |Σ| and gapᵀΣ⁻¹gap of the union, whose Σ is pooled + weight·gap·gapᵀ."""
    d = len(gap)
    log_determinant = spread = 0.0
    if len(pooled) == d:
        for i in range(d):
            variance = pooled[i] + weight * gap[i] ** 2
            log_determinant += math.log(variance)
            spread += gap[i] ** 2 / variance
        return log_determinant, spread
    root, whitened = pooled.reshape(d, d), np.empty(d)
    log_determinant = _cholesky(root)
    for i in range(d):
        whitened[i] = (gap[i] - _dot(whitened[:i], root[i])) / root[i, i]
    spread = _dot(whitened, whitened)
    return log_determinant + math.log1p(weight * spread), spread / (1 + weight * spread)


@kernel
def _moment_trace(
    covariance: Floats, mean: Floats, precision: Floats, other_mean: Floats, trace: float
) -> float:
    """tr(C·C′⁻¹) for second moments about zero, from `trace`, which is tr(Σ·Σ′⁻¹)."""
    if len(precision) == len(mean):
        total = 0.0
        for i in range(len(mean)):
            total += (covariance[i] + mean[i] ** 2) / (1 / precision[i] + other_mean[i] ** 2)
        return total
    pull = _times(precision, other_mean)  # Sherman and Morrison's formula gives C′⁻¹
    lost = _dot(pull, _times(covariance, pull)) + _dot(pull, mean) ** 2
    return trace + _dot(mean, _times(precision, mean)) - lost / (1 + _dot(pull, other_mean))


@kernel
def _dot(a: Floats, b: Floats) -> float:
    """Over the length of `a`."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel
def _times(matrix: Floats, vector: Floats) -> Floats:
    d = len(vector)
    result = np.empty(d)
    for i in range(d):
        result[i] = matrix[i] * vector[i] if len(matrix) == d else _dot(vector, matrix[i * d :])
    return result


@kernel
def _cholesky(matrix: Floats) -> float:
    """Overwrite the lower triangle with its root, and return the log determinant."""
    log_determinant = 0.0
    for j in range(len(matrix)):
        done = matrix[j, :j]
        pivot = matrix[j, j] - _dot(done, done)
        log_determinant += math.log(pivot)
        matrix[j, j] = math.sqrt(pivot)
        for i in range(j + 1, len(matrix)):
            matrix[i, j] = (matrix[i, j] - _dot(done, matrix[i])) / matrix[j, j]
    return log_determinant


@kernel
def _invert(matrix: Floats, inverse: Floats) -> float:
    """Returns the log determinant."""
    root, d = matrix.copy(), len(matrix)
    log_determinant = _cholesky(root)
    columns = np.zeros((d, d))  # of the root's inverse
    for i in range(d):
        for j in range(i + 1):
            columns[j, i] = ((i == j) - _dot(columns[j, j:i], root[i, j:])) / root[i, i]
    for i in range(d):
        for j in range(i + 1):
            inverse[i, j] = inverse[j, i] = _dot(columns[i, i:], columns[j, i:])
    return log_determinant


_compare = Direct(_distances)
