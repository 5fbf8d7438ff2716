"""Every tuned value, with its unit and its reason. A TOML file has a table for each stage."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from talktrack.formats.documents import Document

Share = Annotated[float, Field(ge=0, le=1)]
Probability = Annotated[float, Field(gt=0, lt=1)]
Seconds = Annotated[float, Field(ge=0.001, le=3600)]
Degrees = Annotated[float, Field(ge=0.01, le=180)]
Factor = Annotated[float, Field(ge=0, le=1000)]
Similarity = Literal["kld", "bhattacharyya"]
Feature = Literal["dcp", "mle", "p_srp", "location", "kurtosis"]


class SpectrumSettings(Document):
    """The front end: frames, the speech band and the bins' weights."""

    frame_s: float = Field(default=0.032, ge=0.016, le=0.256)
    """Long enough to part a voice's harmonics, and short enough that one talker owns a bin."""
    hop_s: float = Field(default=0.016, ge=0.002, le=0.256)
    """The time between frames."""
    low_hz: float = Field(default=200.0, ge=20, le=2000)
    """Below this lie hum and rumble, and little direction."""
    high_hz: float = Field(default=7200.0, ge=2500, le=20_000)
    """Above this, speech is weak. The band also ends below half the sample rate."""
    noise_window_s: Seconds = 2.0
    """The noise floor is the least power in this time, which must hold a pause."""
    smoothing_s: Seconds = 0.05
    """The time constant of the recent power, from which the floor and reverberation are taken."""
    noise_margin: Factor = 2.8
    """How many noise floors are taken off a bin's power."""
    reverberation_margin: Factor = 0.7
    """How much of the recent power is taken off, so that onsets count and decays do not."""
    gain_memory_s: Seconds = 15.0
    """About the time over which the microphones' gains are evened out."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.hop_s > self.frame_s:
            raise ValueError("hop_s must not exceed frame_s")
        return self


class TdoaSettings(Document):
    """The GCCs and their mixtures."""

    smoothing_s: Seconds = 0.04
    """The time constant of the GCCs."""
    search_period_s: Seconds = 0.048
    """The time between GCCs, and so between searches. Beams move the tracks at every frame."""
    quiet_weight: Share = 0.02
    """With a mean bin weight below this, nothing stands above the noise, and there is no search."""
    weight_offset: float = Field(default=0.08, ge=0.001, le=1)
    """Added to the mean bin weight that divides the GCCs, so that quiet frames score low."""
    learned_weight_gain: float = Field(default=14.0, ge=0.1, le=1000)
    """The speech cue's weights count this much more against those two: noise gets next to none."""
    tracked_bin_discount: Share = 0.86
    """How much less a bin counts in the GCCs once a track owns it, so that newcomers show."""
    mixtures: Literal["dominance", "em"] = "dominance"
    """How a GCC becomes a Gaussian mixture: by its peaks (4.2.3), or by weighted EM (4.2.2)."""
    normalize: bool = False
    """Whether each pair's weights sum to 1 (4.19), which makes noise look as sure as speech."""


class LocalizationSettings(Document):
    """The search for candidates."""

    candidates: int = Field(default=3, ge=1, le=16)
    """How many directions each search returns (N_max)."""
    confidence_threshold: Probability = 0.1
    """T of the intervals of confidence (5.26)."""
    track_trust: Share = 0.3
    """K-SRP's α (7.29). Much more hides newcomers."""
    similarity: Similarity = "kld"
    """How K-SRP compares a predicted delay with a GCC peak (7.9, 7.10)."""


class BeamSettings(Document):
    """The beams that share the bins among the filters."""

    enabled: bool = True
    """Whether each filter has a beam, which measures its direction and feeds the speech cue."""
    loading: float = Field(default=0.015, ge=0.001, le=1000)
    """Uncorrelated noise added to the diffuse field; less gives sharper but more fragile beams."""
    slack_deg: float = Field(default=1.0, ge=0, le=10)
    """A beam is aimed anew once its filter has turned this far. It is many times as wide."""
    direct_share: float = Field(default=0.91, ge=0.1, le=0.99)
    """The share of the direct path in a bin that a talker owns, if the bin has no weight."""
    clean_share: float = Field(default=0.965, ge=0.1, le=0.999)
    """The same if it has full weight. Such a bin must fit more closely."""
    least_prior: float = Field(default=0.05, gt=0, le=1)
    """The odds that a bin is a silent track's, before the bin is seen."""
    memory_s: Seconds = 0.15
    """The time constant of a track's recent share of the bins, which raises those odds."""
    gain: float = Field(default=0.6, ge=0.05, le=1)
    """The share of a filter's error that its beam shows."""
    phase_std_deg: Degrees = 22.0
    """The error of the phase in a bin that is owned and fully trusted."""


class DetectionSettings(Document):
    """The detectors, which tell talkers from noise."""

    features: tuple[Feature, ...] = Field(default=("dcp", "mle", "p_srp"), min_length=1)
    """What the classifier goes by."""
    speech_cue: bool = True
    """Whether the speech cue decides which filters are active, or their activity (7.2.2.3)."""
    memory_s: Seconds = 10.0
    """How long the classifier remembers the candidates that it learns from."""
    anchor: float = Field(default=1.0, ge=0.001, le=1000)
    """The weight of the priors, against a full memory of candidates."""
    prior_scale: float = Field(default=1.2, ge=0.1, le=10)
    """Higher priors ask more of a speaker. The default lets much through, for the cue to judge."""
    speaker_share: Probability = 0.3
    """The prior share of speakers among the candidates."""
    voice_margin_db: float = Field(default=6.0, ge=0, le=60)
    """How far above the noise floor the voice activity detector takes a frame for speech."""
    p_srp_threshold: Factor = 2.0
    """P-SRP's own detector (5.4.6): P_noise, as a multiple of what diffuse sound gives."""
    mle_threshold: Factor = 0.4
    """AEJD's own detector (5.6.4): Γ, likewise."""


class Motion(Document):
    """One way of moving in azimuth: the speed wanders about zero."""

    speed_deg_s: Factor
    """The standard deviation of the speed."""
    steady_s: Seconds
    """For how long the speed stays alike."""
    share: float = Field(gt=0, le=1)
    """How common this way is."""


class BankSettings(Document):
    """The Kalman filter bank."""

    max_filters: int = Field(default=6, ge=1, le=32)
    """The bank's size: tracks, and filters that may become tracks."""
    motions: tuple[Motion, ...] = Field(
        default=(
            Motion(speed_deg_s=1.0, steady_s=1.0, share=0.5),
            Motion(speed_deg_s=16.0, steady_s=10.0, share=0.35),
            Motion(speed_deg_s=42.0, steady_s=0.5, share=0.12),
        ),
        min_length=1,
        max_length=8,
    )
    """Sitting, walking and swaying. Each filter weighs them by how well they predict."""
    motion_change_s: Seconds = 3.0
    """How long a talker keeps to one way of moving."""
    azimuth_drift_deg: Factor = 0.0
    """How far azimuth may wander in a second besides, as the random walk of (7.12)."""
    elevation_drift_deg: Degrees = 5.0
    """The same for elevation."""
    candidate_std_deg: Degrees = 4.0
    """A candidate's error in azimuth, with a 20 cm array; in elevation it is three times this."""
    clutter_share: Share = 0.2
    """The chance that a candidate in a filter's gate is an echo, or another talker."""
    candidate_doubt: float = Field(default=2.4, ge=0.1, le=1000)
    """Multiplies that error in an update, and more so on a small array: beams measure better."""
    beam_doubt: float = Field(default=1.0, ge=0.1, le=1000)
    """Multiplies a beam's error in an update: successive frames share part of it."""
    crossing_doubt: float = Field(default=4.0, ge=1, le=1000)
    """Multiplies it again where another talker is, so that tracks which cross keep their course."""
    crossing_deg: Degrees = 8.0
    """About how far that reaches."""
    beam_std_deg: Degrees = 0.3
    """The error that a beam's measurement has however many bins it rests on."""
    beam_reach: float = Field(default=1.5, ge=0.1, le=1000)
    """An update moves a filter by about this many of its beam's steps at most."""
    bias_std_deg: Degrees = 0.2
    """Without the speech cue: the error that averaging does not remove, with a 20 cm array."""
    std_scale: Factor = 0.66
    """Without the speech cue: the reported standard deviation over the filter's, which is wide."""
    gate_std: float = Field(default=3.0, ge=0.1, le=100)
    """The Mahalanobis distance within which a candidate may update a filter (7.15)."""
    separation_deg: Degrees = 10.0
    """No filter is born this near another, or waits half as near."""
    count_memory_s: Seconds = 0.5
    """The time constant of the Kalman filter that smooths the count of talkers (7.2.2.3)."""


class LifecycleSettings(Document):
    """When filters become tracks, and when they end."""

    birth_grace_s: Seconds = 0.18
    """A filter that is not yet a track dies after this long without a candidate."""
    start_confidence: Probability = 0.65
    """A filter becomes active above this probability of speech (p_birth)."""
    stop_confidence: Probability = 0.43
    """With the speech cue, it becomes inactive below this one."""
    lifetime_s: Seconds = 1.5
    """An inactive track dies after this long."""
    crossing_s: Seconds = 1.0
    """For this long an inactive track may lie under another, as a masked talker's does."""
    leap_deg: Degrees = 16.0
    """A filter that gets this far ahead of what a person can do has found another talker, and
    starts a new track. With a small array it is more."""
    fastest_deg_s: Factor = 100.0
    """What a person can do while speaking. A silent one is allowed a fifth of it."""
    activity_window_s: float = Field(default=0.5, ge=0.01, le=60)
    """Without the speech cue: T_c, over which a filter's activity is counted (7.16)."""
    birth_s: Seconds = 0.06
    """Without the speech cue: μ_b (7.19)."""
    survival_s: Seconds = 0.02
    """Without the speech cue: μ_s (7.22)."""
    hangover_s: float = Field(default=0.3, ge=0, le=60)
    """Without the speech cue: how long a track stays active after its last candidate."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.stop_confidence > self.start_confidence:
            raise ValueError("stop_confidence must not exceed start_confidence")
        return self


class SingleTalkerSettings(Document):
    """For the trackers of 7.1: ukf, sir-pf, mh-pf and mh-gmf."""

    gating: bool = True
    """Whether a pair's peaks count only near the predicted delay (7.1.2.4)."""
    gate_std: float = Field(default=3.0, ge=0.1, le=100)
    """The gate's half-width: the root of ψ."""
    similarity: Similarity | Literal["none"] = "none"
    """The measure by which peaks are reweighted toward the predicted delay (7.1.3)."""
    estimate: Literal["maximum", "mean"] = "maximum"
    """How ukf and sir-pf take one delay from a pair's mixture (4.24, 4.25)."""
    drift_deg: Degrees = 13.0
    """How far the talker may wander in a second (7.1)."""
    delay_std_s: float = Field(default=50e-6, ge=1e-6, le=0.01)
    """The error of a measured delay (7.2)."""
    restart_s: Seconds = 0.3
    """A new track starts once the strongest direction has been elsewhere for this much speech."""
    particles: int = Field(default=100, ge=2, le=100_000)
    """For sir-pf and mh-pf."""
    hypotheses: int = Field(default=20, ge=1, le=200)
    """K′, the observations that mh-gmf draws."""
