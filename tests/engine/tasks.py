"""A task whose inputs tell it how to behave. Workers import it by name."""

import logging
import os
import time
from dataclasses import dataclass
from pathlib import Path

from talktrack import InputError


@dataclass(frozen=True)
class Obeying:
    """Writes its input's text to every output, and notes each call in `diary`."""

    diary: Path
    suffix: str = ""

    def prepare(self):
        self._note("prepare")
        if self.suffix == "impossible":
            raise InputError("no input can be done so")

    def run(self, source, drafts, watched):
        text = source.read_text()
        for draft in drafts.paths:
            draft.write_text(text + self.suffix)
        self._note(source.stem)
        if text == "refuse":
            raise InputError("it is no good")
        if text == "bug":
            raise KeyError("oversight")
        if text == "die":
            os._exit(9)
        if text == "grow":
            source.write_text("grown")
        while text == "hang":
            time.sleep(1)
        while text.startswith("meet") and not list(self.diary.glob(f"{text.split()[1]}.*")):
            time.sleep(0.01)
        if text.endswith("warn"):
            logging.getLogger("talktrack").warning("odd %s", source.stem)

    def _note(self, name):
        (self.diary / f"{name}.{os.getpid()}").touch()
