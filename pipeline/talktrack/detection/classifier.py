"""The naive Bayesian classifier (6.1-6.6), online and offline.

Algorithm 6 is run as stepwise EM: each candidate adds to decaying sufficient statistics, so no
frame stalls. The priors stay in those statistics, so a silent room does not become two classes.
"""

import math
from collections.abc import Sequence

import numpy as np

from talktrack.beams.kurtosis import KurtosisMeter
from talktrack.detection.location import LocationModel
from talktrack.errors import InputError
from talktrack.frontend.setup import Setup
from talktrack.jit import kernel
from talktrack.messages import Spectrum
from talktrack.types import Floats, Record, Records, record_type

FEATURES = ("dcp", "mle", "p_srp", "kurtosis")
NOISE, SPEAKER = 0, 1

MODEL = record_type(
    used="?",
    gamma="?",  # a Gamma distribution, and not a Gaussian
    outlier_density="f8",  # the uniform part's height, with its share (6.5, 6.7)
    prior_count="f8",
    prior_mean="f8",
    prior_var="f8",
)
"""One feature's distribution in one class, before any candidate is seen."""
STATISTICS = record_type(count="f8", total="f8", squares="f8")

_PRIORS = {
    "dcp": ((0.5, 0.35), (1.2, 0.8)),
    "mle": ((1.3, 0.7), (0.35, 0.35)),
    "p_srp": ((0.5, 0.35), (1.4, 0.9)),
    "kurtosis": ((1.0, 0.25), (1.0, 0.35)),
}
"""The mean and standard deviation of noise and of a speaker, over a diffuse burst's mean."""
_SIGNS = {"dcp": 1, "mle": -1, "p_srp": 1, "kurtosis": 0}
"""1 where a speaker has more, and -1 where less. The class with more has a uniform part."""
_OUTLIER_SHARE = 0.05
_OUTLIER_RANGE = 10.0
"""The uniform parts reach this multiple of that mean."""
_LEAST_FEATURE = 1e-3
_OFFLINE_ROUNDS = 30
_OFFLINE_PRIOR_COUNT = 20


def diffuse_mean(noise: Records, feature: str) -> float:
    """A feature's mean over the candidates that diffuse sound gives."""
    if feature == "kurtosis":
        return math.log(3)  # a Gaussian's
    return max(float(noise[feature].sum()) / max(len(noise), 1), _LEAST_FEATURE)


class OnlineClassifier:
    """Judges each candidate by its features, and learns from it."""

    def __init__(self, setup: Setup, noise: Records, features: Sequence[str] = ()) -> None:
        """`noise` holds the candidates that diffuse sound gives on the array at hand."""
        settings = setup.settings.detection
        features = features or settings.features
        per_s = setup.settings.localization.candidates / setup.search_period_s
        memory = max(per_s * settings.memory_s, 2)
        self._keep = 1 - 1 / memory
        self._models = models = np.zeros((len(FEATURES), 2), MODEL)
        self._statistics = np.zeros(models.shape, STATISTICS)
        shares = np.array([1 - settings.speaker_share, settings.speaker_share])
        models["prior_count"] = settings.anchor * memory * shares
        for model, feature in zip(models, FEATURES, strict=True):
            mean = diffuse_mean(noise, feature) * settings.prior_scale ** _SIGNS[feature]
            means, stds = mean * np.transpose(_PRIORS[feature])
            model["used"] = feature in features
            model["prior_mean"] = means
            model["prior_var"] = stds**2
            model["gamma"][SPEAKER] = feature == "mle"
            tailed = SPEAKER if _SIGNS[feature] > 0 else NOISE
            model["outlier_density"][tailed] = (
                abs(_SIGNS[feature]) * _OUTLIER_SHARE / (_OUTLIER_RANGE * mean)
            )
        self._meter = KurtosisMeter(setup) if "kurtosis" in features else None
        self._location = LocationModel(setup) if "location" in features else None
        self._learned = self._statistics
        """Where candidates are added: online, to the statistics that judge them."""

    def classify(self, candidates: Records, spectrum: Spectrum, loss_ratio: float) -> Records:
        """Fill in each candidate's `log_odds`, and learn from it."""
        if len(candidates):
            if self._meter:
                self._meter.measure(candidates, spectrum)
            _classify(
                candidates, self._models, self._statistics, self._learned, self._keep, loss_ratio
            )
            if self._location:
                self._location.add_evidence(candidates)
        return candidates


class OfflineClassifier(OnlineClassifier):
    """The offline classifier (6.3): fitted once, by EM, to all the candidates of a recording."""

    def __init__(self, setup: Setup, noise: Records) -> None:
        if (candidates := setup.first_pass_candidates) is None:
            raise InputError(
                "the offline classifier cannot stream, as it hears the whole recording first: "
                "use it in `talktrack evaluate` or through talktrack.offline.offline_tracker"
            )
        super().__init__(setup, noise)
        counts = self._models["prior_count"]
        counts *= _OFFLINE_PRIOR_COUNT / counts[0].sum()
        for _ in range(_OFFLINE_ROUNDS):
            gathered = np.zeros_like(self._statistics)
            _classify(candidates, self._models, self._statistics, gathered, 1.0, 1.0)
            self._statistics = gathered
        self._learned = np.zeros_like(self._statistics)


@kernel
def _moments(model: Record, seen: Record) -> tuple[float, float, float]:
    """The M step: the count, mean and variance of the candidates and the prior together."""
    count = seen.count + model.prior_count
    mean = (seen.total + model.prior_count * model.prior_mean) / count
    squares = seen.squares + model.prior_count * (model.prior_var + model.prior_mean**2)
    return count, mean, squares / count - mean**2


@kernel
def _density(value: float, mean: float, var: float, gamma: bool) -> float:
    if gamma:
        shape, rate, value = mean**2 / var, mean / var, max(value, _LEAST_FEATURE)
        return math.exp(shape * math.log(rate * value) - rate * value - math.lgamma(shape)) / value
    return math.exp(-0.5 * (value - mean) ** 2 / var) / math.sqrt(2 * math.pi * var)


@kernel
def _log_ratio(value: float, models: Records, seen: Records, inlier: Floats) -> float:
    """A speaker's log likelihood over noise's. `inlier` gets each class's non-uniform share."""
    noise, speaker = _moments(models[NOISE], seen[NOISE]), _moments(models[SPEAKER], seen[SPEAKER])
    # Where the tails cross again, a weaker candidate must not look more like a speaker.
    if models[SPEAKER].prior_mean > models[NOISE].prior_mean:
        value = max(value, noise[1])
    elif models[SPEAKER].prior_mean < models[NOISE].prior_mean:
        value = min(max(value, 0.5 * speaker[1]), 2 * noise[1])
    ratio = 1.0
    for label, (_, mean, var) in enumerate((noise, speaker)):
        density = _density(value, mean, var, models[label].gamma)
        likelihood = density + models[label].outlier_density + 1e-30
        inlier[label] = density / likelihood
        ratio *= likelihood if label == SPEAKER else 1 / likelihood
    return math.log(ratio)


@kernel
def _classify(
    candidates: Records,
    models: Records,
    seen: Records,
    learned: Records,
    keep: float,
    loss_ratio: float,
) -> None:
    inlier = np.ones(models.shape)
    for candidate in candidates:
        values = candidate.dcp, candidate.mle, candidate.p_srp, candidate.kurtosis
        speakers = seen[0, SPEAKER].count + models[0, SPEAKER].prior_count
        log_odds = math.log(speakers / (seen[0, NOISE].count + models[0, NOISE].prior_count))
        for feature, value in enumerate(values):
            if models[feature, NOISE].used:
                # Naive Bayes (6.9): the features' log likelihood ratios add.
                log_odds += _log_ratio(value, models[feature], seen[feature], inlier[feature])
        candidate.log_odds = log_odds + math.log(loss_ratio)  # The decision by least risk (6.14)
        posterior = 1 / (1 + math.exp(-log_odds))
        for feature, value in enumerate(values):
            for label in (NOISE, SPEAKER):
                sums = learned[feature, label]
                share = inlier[feature, label] * (posterior if label == SPEAKER else 1 - posterior)
                sums.count = keep * sums.count + share
                sums.total = keep * sums.total + share * value
                sums.squares = keep * sums.squares + share * value**2
