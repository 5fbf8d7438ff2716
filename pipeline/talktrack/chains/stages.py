"""The stages by name, and what a stage of your own must do."""

import pkgutil
from collections.abc import Mapping
from typing import Any, Protocol

from talktrack.detection.activity import ActivityModel
from talktrack.errors import InputError
from talktrack.frontend.setup import Setup
from talktrack.localization.calibration import noise_candidates
from talktrack.messages import Correlation, Spectrum, Step
from talktrack.types import Records


class Localizer(Protocol):
    """Finds directions in the GCCs. It is built as `Localizer(setup)`."""

    def locate(self, correlation: Correlation | None, expected: Records | None = None) -> Records:
        """Candidates, strongest first. `expected` holds the predicted filters, for K-SRP."""


class Detector(Protocol):
    """Tells talkers from noise. It is built as `Detector(setup, noise)`.

    `noise` holds the candidates that diffuse sound gives.
    """

    def classify(self, candidates: Records, spectrum: Spectrum, loss_ratio: float) -> Records:
        """The candidates with their `log_odds`: a speaker's is not negative."""


class Chain(Protocol):
    """Turns one array's spectra into filters. It is built as `Chain(setup)`."""

    filters: Records
    """One FILTER record per slot. At a splice or a long gap, every state is set to DEAD."""
    std_scale: float
    """Turns a filter's standard deviation into the reported one."""

    def step(self, spectrum: Spectrum, loss_ratio: float) -> Step: ...

    def coast(self) -> None:
        """Let one hop of lost audio pass."""


LOCALIZERS = {
    "p-srp": "talktrack.localization.psrp:Psrp",
    "c-srp": "talktrack.localization.steered:Csrp",
    "aejd": "talktrack.localization.aejd:Aejd",
    "srp": "talktrack.localization.steered:Srp",
    "mccc": "talktrack.localization.steered:Mccc",
}
DETECTORS = {
    "online": "talktrack.detection.classifier:OnlineClassifier",
    "offline": "talktrack.detection.classifier:OfflineClassifier",
    "vad": "talktrack.detection.thresholds:VoiceActivityDetector",
    "own": "talktrack.detection.thresholds:own_detector",
}
ACTIVITY_MODELS = {"speech-cue": "talktrack.detection.speech_cue:SpeechCue"}
TRACKERS = {
    **dict.fromkeys(("k-srp", "kfb"), "talktrack.chains.bank:BankChain"),
    **dict.fromkeys(
        ("ukf", "sir-pf", "mh-pf", "mh-gmf"), "talktrack.chains.single:SingleTalkerChain"
    ),
    "none": "talktrack.chains.untracked:UntrackedChain",
}


def find(kind: str, name: str, known: Mapping[str, str]) -> Any:
    """What builds the stage: a known one, or your own as `module:Class`."""
    if name not in known and ":" not in name:
        raise InputError(f"unknown {kind} {name!r}: use {', '.join(known)}, or module:Class")
    try:
        builder = pkgutil.resolve_name(known.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot load the {kind} {name}: {error}") from error
    if not callable(builder):
        raise InputError(f"the {kind} {name} is no class")
    return builder


def make_chain(setup: Setup) -> Chain:
    settings = setup.settings
    find("localizer", settings.localizer, LOCALIZERS)  # named wrongly, even if unused
    find("detector", settings.detector, DETECTORS)
    chain: Chain = find("tracker", settings.tracker, TRACKERS)(setup)
    return chain


def make_activity_model(setup: Setup) -> ActivityModel | None:
    builder = find("activity model", setup.settings.activity_model, ACTIVITY_MODELS)
    return builder(setup) if setup.settings.detection.speech_cue else None


def make_localizer_and_detector(setup: Setup) -> tuple[Localizer, Detector]:
    localizer: Localizer = find("localizer", setup.settings.localizer, LOCALIZERS)(setup)
    noise = noise_candidates(setup, localizer.locate)
    return localizer, find("detector", setup.settings.detector, DETECTORS)(setup, noise)
