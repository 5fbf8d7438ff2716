"""Training's progress, on stderr: a bar on a terminal, and a line at each validation."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

if TYPE_CHECKING:
    from lmtrain.neural.trainer import Trainer
    from lmtrain.neural.training import History, Observer


@contextmanager
def training_progress() -> Iterator["Observer"]:
    console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)
    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    # Under torchrun, only the first process speaks.
    console.quiet = os.environ.get("RANK", "0") != "0"
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("reading the corpus", total=None)

    def observe(trainer: "Trainer", history: "History") -> None:
        if bar.tasks[0].total is None:
            console.print(_opening(trainer))
            bar.reset(task, total=trainer.schedule.total_steps, completed=trainer.steps)
        if history.losses:
            status = f"epoch {trainer.epoch:.2f}, loss {history.losses[-1]:.2f}"
            bar.update(task, completed=trainer.steps, description=status)
        else:
            console.print(
                "epoch {epoch:5.2f}  loss {train_loss:.3f}  validation perplexity "
                "{valid_perplexity:.1f}  {words_per_s:,.0f} words/s".format_map(history.checks[-1])
            )

    with bar:
        yield observe


def _opening(trainer: "Trainer") -> str:
    model, settings = trainer.model, trainer.settings
    resumed = f", resumed after step {trainer.steps - 1:,}" if trainer.steps > 1 else ""
    most = "at most " if settings.schedule == "halving" else ""
    epochs = trainer.schedule.total_steps / trainer.batches.steps_per_epoch
    sample = settings.validation_tokens
    checks = f"\nvalidation on the way takes at most {sample:,} tokens" if sample else ""
    precision = " with bfloat16 products" if trainer.bfloat16 else ""
    return (
        f"a vocabulary of {len(model.tables.bias):,}, "
        f"{model.count_parameters() / 1e6:.2f}M parameters, "
        f"{most}{epochs:.3g} epochs of {trainer.batches.steps_per_epoch:,} steps, "
        f"dropout {settings.dropout:g}, on {model.device}{precision}{resumed}{checks}"
    )
