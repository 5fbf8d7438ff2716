"""Which pretrained networks one-channel `diarize` uses, and what happens without them."""

import importlib.util
import logging
import os
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from talktrack.errors import InputError, import_extra, install_command
from talktrack.neural.network import Network, UnavailableError, find_file
from talktrack.neural.segmenter import Segmenter
from talktrack.settings.speakers import SpeakerSettings
from talktrack.speakers.embedded import EmbeddedModel, load_fusion
from talktrack.speakers.model import load_model

NO_NEURAL = "TALKTRACK_NO_NEURAL"
"""With this variable in the environment, `speakers.neural = "auto"` means off."""

Model = TypeVar("Model")


class Networks(NamedTuple):
    """The embedding is used only beside the segmentation."""

    segmenter: Segmenter | None = None
    embedded: EmbeddedModel | None = None
    advice: str = ""
    """One line on what would be better."""

    @property
    def files(self) -> list[Path]:
        return [model.network.path for model in (self.segmenter, self.embedded) if model]


def load_networks(settings: SpeakerSettings) -> Networks:
    """A wrong file is an error. A failed download is a warning, unless `neural` is on."""
    if settings.neural == "off" or (settings.neural == "auto" and os.environ.get(NO_NEURAL)):
        return Networks()
    is_asked = settings.neural == "on" or {"segmentation", "embedding"} & _changed(settings)
    if not (is_asked or importlib.util.find_spec("onnxruntime")):
        install = install_command("neural")
        return Networks(advice=f"The neural extra finds more speech, and overlap: {install}")
    import_extra("onnxruntime", "neural")
    if settings.model and settings.embedding:
        raise InputError(
            "the embedding is fused with the bundled speaker model: give one of the two"
        )

    def load(build: Callable[[Network], Model], name: str, file: str, loss: str) -> Model | None:
        try:
            path = find_file(name, file)
        except UnavailableError as error:
            if settings.neural == "on":
                raise
            logging.getLogger("talktrack").warning(f"{loss}: {error}")
            return None
        model: Model = _built(build, path, path.stat().st_mtime_ns)  # type: ignore[assignment]
        return model

    loss = "Only the built-in model is used"
    if not (segmenter := load(Segmenter, settings.segmentation, "segmentation.onnx", loss)):
        return Networks()
    if not settings.embedding:
        advice = "Voices are told apart better with --embedding: see docs/neural.md."
        return Networks(segmenter, advice="" if settings.model else advice)
    loss = "Voices are compared by the built-in model"
    return Networks(segmenter, load(_embedded, settings.embedding, "embedding.onnx", loss))


def _changed(settings: SpeakerSettings) -> set[str]:
    return set(settings.model_dump(exclude_defaults=True))


def _embedded(network: Network) -> EmbeddedModel:
    return EmbeddedModel(load_model(), network, load_fusion())


@lru_cache(maxsize=2)
def _built(build: Callable[[Network], object], path: Path, _changed_ns: int) -> object:
    return build(Network(path))
