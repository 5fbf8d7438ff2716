"""The settings of the speakers' stage and of `diarize`."""

from typing import Literal

from pydantic import Field

from talktrack.formats.documents import Document
from talktrack.settings.stages import Degrees, Factor, Probability, Seconds, Share

HUB_PREFIX = "hf:"
_SEGMENTATION = (
    "hf:onnx-community/pyannote-segmentation-3.0@733a93b6473d019a773298e08cefa686894b1854"
    "/onnx/model.onnx"
)


class SpeakerSettings(Document):
    """Who is speaking, and each speaker's audio."""

    enabled: bool = True
    """Whether tracks are given to speakers."""
    model: str = ""
    """A file from train-speakers, in place of the bundled model."""
    neural: Literal["auto", "on", "off"] = "auto"
    """Whether one-channel `diarize` uses pretrained networks. auto: where they can be had."""
    segmentation: str = _SEGMENTATION
    """pyannote's segmentation 3.0 in ONNX: a file, a folder, or hf:OWNER/MODEL/FILE on the hub."""
    embedding: str = ""
    """3D-Speaker's CAM++ in ONNX, likewise. Without it, the built-in model compares the voices."""
    channel_levels: bool = True
    """Whether `diarize` with no array goes by the channels' levels, if people have one each."""
    voice_weight: Factor = 1.6
    """Multiplies the model's log odds, against those of the direction."""
    newcomer_odds: float = Field(default=0.15, ge=1e-6, le=1e6)
    """That the next to speak is new, against being any one known person."""
    newcomer_s: Seconds = 0.7
    """For this long a track has no speaker, unless it is clear whether that is a new one."""
    switch_log_odds: Factor = 0.7
    """How much better another speaker must fit before a label is corrected."""
    merge_log_odds: float = Field(default=4.0, ge=-100, le=100)
    """How sure it must be that two known speakers are one, to merge them live."""
    cluster_log_odds: float = Field(default=0.0, ge=-100, le=100)
    """The same for `diarize`, which stops merging below it. Higher gives more speakers."""
    stretch_s: Seconds = 4.0
    """After this much of a track's speech its label is final, and the rest is judged anew."""
    most_speakers: int = Field(default=24, ge=1, le=256)
    """Beyond this many, `track` and `serve` forget whoever spoke least and longest ago."""
    seat_std_deg: Degrees = 3.0
    """How far a seated person's direction changes from turn to turn."""
    move_chance: Probability = 0.07
    """That someone has changed places since their last turn, until their own habit shows."""
    seat_share: Share = 0.3
    """Of those who move, the share who take another's seat."""
    walk_s: Seconds = 4.0
    """For how long a silent walker is taken to walk on."""
    overlap_log_odds_per_s: Factor = 10.0
    """Against one person being two tracks at once."""
    beam_memory_s: Seconds = 2.0
    """How long a track's beam remembers the sounds that it must cancel."""
    loading: float = Field(default=0.005, ge=0.0001, le=1000)
    """Uncorrelated noise added to those sounds; less cancels deeper, and the talker too."""
    diffuse_loading: Factor = 0.02
    """Diffuse noise added likewise, for a beam that has heard little."""
    suppression_db: float = Field(default=26.0, ge=0, le=100)
    """The most that the mask takes off a speaker's audio. 0 leaves the beam as it is."""
