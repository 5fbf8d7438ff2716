"""The training loop: step, validate, keep the best model, checkpoint."""

import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from filelock import FileLock, Timeout

from lmtrain.curves import draw_learning_curve
from lmtrain.errors import LmtrainError
from lmtrain.files import replacing
from lmtrain.folder import RunFolder
from lmtrain.neural import parallel, storage
from lmtrain.neural.batches import steps_per_epoch
from lmtrain.neural.calibration import calibrate
from lmtrain.neural.predictor import NeuralPredictor
from lmtrain.neural.schedule import Schedule
from lmtrain.neural.trainer import Trainer
from lmtrain.predictor import perplexity
from lmtrain.recipe import Recipe
from lmtrain.text.vocabulary import Tokens

# An epoch of more steps than this is also validated on the way.
_MOST_STEPS_BETWEEN_CHECKS = 2000
# A model this many times as perplexed as a uniform guess is beyond saving.
_DIVERGED = 100
_STRETCH_TOKENS = 1000
_CALIBRATION_TOKENS = 8000


@dataclass
class History:
    """What the run has measured so far. It is part of the checkpoint."""

    checks: list[dict[str, float]] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    """Of the steps since the last check."""
    cpu_s: float = 0.0
    training_s: float = 0.0


Observer = Callable[[Trainer, History], None]


def open_run(out: Path, corpus: Path | None, recipe: Recipe | None, *, resume: bool) -> RunFolder:
    """Make the run's folder or, to resume, find it. Every process must call this."""
    problem = ""
    if parallel.rank() == 0:
        try:
            RunFolder.open_or_create(out, corpus, recipe, resume=resume)
        except LmtrainError as error:
            problem = str(error)
    if problem := parallel.gather(problem)[0]:
        raise LmtrainError(problem)
    return RunFolder(out)


def train(folder: RunFolder, observe: Observer | None = None) -> None:
    """Train the run to its end, from its checkpoint if it has one. `observe` sees each step."""
    with _only_trainer(folder), _without_denormals():
        trainer = Trainer(folder.recipe, folder.vocabulary.unigram(), folder.tokens("train"))
        history = History()
        if folder.checkpoint.exists():
            saved = storage.load(folder.checkpoint)
            trainer.load_state_dict(saved)
            history = History(**saved["history"])
        cpu_origin = time.process_time() - history.cpu_s

        while not trainer.schedule.finished(trainer.steps):
            started = time.perf_counter()
            history.losses.append(trainer.step())
            history.training_s += time.perf_counter() - started
            history.cpu_s = time.process_time() - cpu_origin
            if not math.isfinite(history.losses[-1]):
                raise _diverged(trainer)
            checking = _check_is_due(trainer)
            if checking:
                _check(folder, trainer, history)
            if checking or trainer.steps % trainer.settings.checkpoint_steps == 0:
                state = {**trainer.state_dict(), "history": asdict(history)}
                if parallel.rank() == 0:
                    storage.save(folder.checkpoint, state)
            if observe:
                observe(trainer, history)
        if parallel.rank() == 0:
            _calibrate(folder)


def is_finished(folder: RunFolder) -> bool:
    """Whether the run's checkpoint is the last that its recipe asks for."""
    saved, tokens = storage.load(folder.checkpoint), len(folder.tokens("train"))
    settings = folder.recipe.training.sized(tokens)
    steps = steps_per_epoch(tokens, int(settings.streams), settings.bptt, len(saved["processes"]))
    return Schedule(settings, steps, *saved["schedule"]).finished(saved["steps"])


def _calibrate(folder: RunFolder) -> None:
    """Fit the best model's temperature, once. NCE's fixed normalizer holds at 1 alone."""
    recipe = folder.recipe
    wanted = recipe.training.calibrate and not recipe.output.self_normalizing
    if wanted and "temperature" not in storage.load(folder.model):
        model = storage.load_model(folder)
        calibrate(model, _sample(folder.tokens("valid"), _CALIBRATION_TOKENS))
        storage.save(folder.model, {"model": model.state_dict(), "temperature": model.temperature})


def _check_is_due(trainer: Trainer) -> bool:
    epoch = trainer.batches.steps_per_epoch
    interval = math.ceil(epoch / math.ceil(epoch / _MOST_STEPS_BETWEEN_CHECKS))
    return trainer.steps % epoch % interval == 0 or trainer.schedule.finished(trainer.steps)


def _check(folder: RunFolder, trainer: Trainer, history: History) -> None:
    trainer.optimizer.catch_up()
    value = math.nan
    if parallel.rank() == 0:
        tokens = _sample(folder.tokens("valid"), trainer.settings.validation_tokens)
        value = perplexity(NeuralPredictor(trainer.model.eval()).log_probabilities(tokens))
        trainer.model.train()
    value = parallel.gather(value)[0]
    if not value < _DIVERGED * len(folder.vocabulary):
        raise _diverged(trainer)
    best = all(value < check["valid_perplexity"] for check in history.checks)
    history.checks.append(
        {
            "step": trainer.steps,
            "epoch": trainer.epoch,
            "train_loss": fmean(history.losses),
            "valid_perplexity": value,
            "learning_rate": trainer.schedule.rate(trainer.steps - 1),
            "words_per_s": trainer.steps * trainer.batches.targets_per_step / history.training_s,
            "cpu_s": history.cpu_s,
        }
    )
    history.losses.clear()
    if trainer.epoch.is_integer():
        trainer.schedule.end_epoch(math.log(value))
    if parallel.rank() == 0:
        if best:
            storage.save(folder.model, {"model": trainer.model.state_dict()})
        with replacing(folder.metrics) as path:
            path.write_text("".join(json.dumps(check) + "\n" for check in history.checks))
        with replacing(folder.curve) as path:
            draw_learning_curve(history.checks, folder.recipe.output.kind, path)


def _sample(tokens: Tokens, count: int) -> Tokens:
    """About `count` tokens, in stretches from all over the text. A count of 0 takes all."""
    if not 0 < count < len(tokens):
        return tokens
    parts = np.array_split(tokens, math.ceil(count / _STRETCH_TOKENS))
    return np.concatenate([part[: math.ceil(count / len(parts))] for part in parts])


def _diverged(trainer: Trainer) -> LmtrainError:
    return LmtrainError(
        f"the loss diverged at step {trainer.steps}. Start a new run with a lower learning rate, "
        f"such as --set training.learning_rate={trainer.settings.learning_rate / 10:g}."
    )


@contextmanager
def _only_trainer(folder: RunFolder) -> Iterator[None]:
    lock = FileLock(folder.path / f".lock-{parallel.rank()}")
    try:
        with lock.acquire(timeout=0):
            yield
    except Timeout as error:
        raise LmtrainError(
            f"{folder.path} is being trained already. Wait, or stop that."
        ) from error


@contextmanager
def _without_denormals() -> Iterator[None]:
    """Saturated gates give denormal gradients, on which some processors are many times slower."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
