"""What every stage is built from."""

from functools import cached_property
from typing import TypeVar

from talktrack.arrays.geometry import MicrophoneArray
from talktrack.arrays.lags import Lags
from talktrack.errors import InputError
from talktrack.formats.documents import Document
from talktrack.frontend.frames import Framing
from talktrack.settings import Settings
from talktrack.types import Records

OwnSettings = TypeVar("OwnSettings", bound=Document)


class Setup:
    """The array, the settings, and the sizes that follow from them at one sample rate."""

    def __init__(
        self,
        array: MicrophoneArray,
        sample_rate: int,
        settings: Settings,
        first_pass_candidates: Records | None = None,
    ) -> None:
        self.first_pass_candidates = first_pass_candidates
        """For the offline classifier: the candidates of an earlier pass over the same audio."""
        self.array, self.settings = array, settings
        self.framing = Framing(settings.spectrum, sample_rate)
        self.search_frames = max(round(settings.tdoa.search_period_s / self.framing.hop_s), 1)
        self.search_period_s = self.search_frames * self.framing.hop_s
        self._unread = set(settings.own)

    def own_settings(self, name: str, kind: type[OwnSettings]) -> OwnSettings:
        """The settings' table `own.NAME`, checked against the keys and types of `kind`."""
        self._unread.discard(name)
        return kind.parse(self.settings.own.get(name, {}), f"own.{name}")

    def refuse_unread_settings(self) -> None:
        """Once every stage is built."""
        for name in sorted(self._unread):
            raise InputError(f"no stage reads the settings own.{name}")

    @cached_property
    def lags(self) -> Lags:
        return Lags(self.array, self.framing.high_hz)
