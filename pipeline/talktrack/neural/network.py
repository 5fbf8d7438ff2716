"""An ONNX network of one input, from a file, a folder or the Hugging Face hub."""

import re
from pathlib import Path

import numpy as np

from talktrack.errors import InputError, import_extra, reading
from talktrack.settings.speakers import HUB_PREFIX
from talktrack.types import Floats

_HUB_NAME = re.compile(HUB_PREFIX + r"([\w.-]+/[\w.-]+)(?:@([\w.-]+))?/(.+)")
_FATAL = 4
"""onnxruntime's level of logging. Its errors are raised too, and reported from there."""


class UnavailableError(InputError):
    """A network cannot be had on this machine or at this time, through no fault in its name."""


def find_file(name: str, in_folder: str) -> Path:
    """`name` is a file, a folder with the file `in_folder`, or hf:OWNER/MODEL[@REVISION]/FILE."""
    if name.startswith(HUB_PREFIX):
        return _download(name)
    with reading(name):
        path = Path(name, in_folder) if Path(name).is_dir() else Path(name)
    with reading(path):
        path.open("rb").close()
    return path


def _download(name: str) -> Path:
    """A file that was fetched once is used from then on, without asking the hub."""
    if not (parts := _HUB_NAME.fullmatch(name)):
        raise InputError(f"{name} names no file on the hub: write hf:OWNER/MODEL/FILE.onnx")
    hub, (model, revision, file) = import_extra("huggingface_hub", "neural"), parts.groups()
    try:
        if isinstance(kept := hub.try_to_load_from_cache(model, file, revision=revision), str):
            return Path(kept)
        # With no network this fails at once, where the download would go on trying for 23 s.
        hub.get_hf_file_metadata(hub.hf_hub_url(model, file, revision=revision))
        return Path(hub.hf_hub_download(model, file, revision=revision))
    except Exception as error:  # those of the hub's HTTP client have no base in common
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        raise UnavailableError(f"cannot download {name} ({cause})") from error


class Network:
    """It runs on the caller's thread alone, so that its results do not depend on the cores."""

    def __init__(self, path: Path) -> None:
        runtime = import_extra("onnxruntime", "neural")
        runtime.disable_telemetry_events()
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, _FATAL
        self.path = path
        try:
            # From bytes, a network cannot name other files to be read.
            self._session = runtime.InferenceSession(
                path.read_bytes(), options, providers=["CPUExecutionProvider"]
            )
            [self._input] = self._session.get_inputs()
        except Exception as error:  # onnxruntime's have no base in common
            raise InputError(f"{path} is no ONNX network of one input, or is damaged") from error

    def run(self, values: Floats) -> Floats:
        """The first output, for a batch of one."""
        batch = values[None].astype(np.float32)
        output: Floats = self._session.run(None, {self._input.name: batch})[0][0]
        return output

    def try_out(self, values: Floats) -> Floats:
        """As `run`, but empty if the network takes no such input."""
        try:
            return np.asarray(self.run(values), float)
        except Exception:
            return np.zeros(0)
