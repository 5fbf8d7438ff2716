"""Checkpoints and models on disk: written atomically, and read without executing code."""

import pickle
from pathlib import Path
from typing import Any

import torch

from lmtrain.files import FORMAT_VERSION, check_format, damaged, replacing
from lmtrain.folder import RunFolder
from lmtrain.neural.model import LanguageModel, best_device


def save(path: Path, contents: dict[str, Any]) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        torch.save({"format": FORMAT_VERSION, **contents}, file)


def load(path: Path) -> dict[str, Any]:
    try:
        contents: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        check_format(contents["format"], path)
    except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, OSError) as error:
        raise damaged(path) from error
    return contents


def load_model(folder: RunFolder) -> LanguageModel:
    """The run's best model so far, ready to score."""
    model = LanguageModel(folder.recipe, folder.vocabulary.unigram())
    saved = load(folder.model)
    model.temperature = saved.get("temperature", 1.0)  # It is fitted when training ends.
    try:
        model.load_state_dict(saved["model"])
    except (RuntimeError, KeyError) as error:
        raise damaged(folder.model) from error
    return model.to(best_device()).eval()
