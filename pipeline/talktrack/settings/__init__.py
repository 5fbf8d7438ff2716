"""Settings: frozen, typed, and in physical units."""

import tomllib
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field, JsonValue, model_validator

from talktrack.errors import InputError
from talktrack.formats.documents import MAX_DOCUMENT_BYTES, Document, read_text
from talktrack.settings.profiles import PROFILES
from talktrack.settings.speakers import SpeakerSettings
from talktrack.settings.stages import (
    BankSettings,
    BeamSettings,
    DetectionSettings,
    LifecycleSettings,
    LocalizationSettings,
    SingleTalkerSettings,
    SpectrumSettings,
    TdoaSettings,
)


class Settings(Document):
    """`Settings()` are the defaults, and `Settings.load(path)` reads a TOML file."""

    profile: str = "default"
    """What the other settings start from: default, all-sounds or thesis."""
    sensitivity: float = Field(default=1.0, ge=0.001, le=1000)
    """The loss ratio (6.14): what a missed talker costs, against a false one."""
    ignore_sectors_deg: tuple[tuple[float, float], ...] = ()
    """Azimuths at which no track is reported, each sector counter-clockwise from its start."""
    localizer: str = "p-srp"
    """p-srp, c-srp, aejd, srp or mccc."""
    detector: str = "online"
    """online, offline, vad, or own for the localizer's own."""
    tracker: str = "k-srp"
    """k-srp, kfb, ukf, sir-pf, mh-pf, mh-gmf, or none for the detections as they are."""
    activity_model: str = "speech-cue"
    """What says whether a filter's talker is speaking, unless detection.speech_cue is false."""
    own: dict[str, dict[str, JsonValue]] = Field(default_factory=dict)
    """A table of settings for each stage of your own that asks for one."""
    spectrum: SpectrumSettings = SpectrumSettings()
    tdoa: TdoaSettings = TdoaSettings()
    localization: LocalizationSettings = LocalizationSettings()
    beams: BeamSettings = BeamSettings()
    detection: DetectionSettings = DetectionSettings()
    bank: BankSettings = BankSettings()
    lifecycle: LifecycleSettings = LifecycleSettings()
    single_talker: SingleTalkerSettings = SingleTalkerSettings()
    speakers: SpeakerSettings = SpeakerSettings()

    @model_validator(mode="before")
    @classmethod
    def _start_from_profile(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        profile = values.get("profile", "default")
        if not isinstance(profile, str) or profile not in PROFILES:
            raise ValueError(f"unknown profile {profile!r}: use {', '.join(PROFILES)}")
        return _merged(PROFILES[profile], values)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.detection.speech_cue and not self.beams.enabled:
            raise ValueError("the speech cue needs the beams: set detection.speech_cue = false too")
        return self

    @classmethod
    def compose(cls, files: Iterable[Path], assignments: Iterable[str] = ()) -> Self:
        """Each TOML file, and then each assignment, laid over those before it and the profile."""
        values: dict[str, Any] = {}
        for path in files:
            cls.load(path)  # so that a fault is blamed on its file
            values = _merged(values, tomllib.loads(read_text(path, MAX_DOCUMENT_BYTES)))
        return cls.parse(reduce(_merged, map(_parse_assignment, assignments), values), "")

    def changed(self, *assignments: str) -> Self:
        """These settings, with changes such as "tracker=ukf" or "tdoa.smoothing_s=0.1"."""
        return self.parse(
            reduce(_merged, map(_parse_assignment, assignments), self.differences()), ""
        )

    def differences(self) -> dict[str, Any]:
        """The profile, and whatever is not as the profile has it."""
        plain = self.parse({"profile": self.profile}, "").model_dump(mode="json")
        return {"profile": self.profile} | _without(self.model_dump(mode="json"), plain)


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        value = value.model_dump(exclude_unset=True) if isinstance(value, BaseModel) else value
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merged(base[key], value) if both_tables else value
    return merged


def _without(values: dict[str, Any], base: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without(value, base.get(key, {})) if isinstance(value, dict) else value
        for key, value in values.items()
        if value != base.get(key)
    }


def _parse_assignment(assignment: str) -> dict[str, Any]:
    """KEY=VALUE as a line of TOML, in which a word needs no quotes."""
    key, _, value = assignment.partition("=")
    for line in (assignment, f"{key}='{value.strip()}'"):
        try:
            if value:
                return tomllib.loads(line)
        except tomllib.TOMLDecodeError:
            continue
    raise InputError(f"cannot read the setting {assignment!r}: write KEY=VALUE or TABLE.KEY=VALUE")
