"""Recipes: the settings of a run, read from TOML files laid over `recipes/default.toml`."""

import difflib
import math
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from lmtrain.errors import LmtrainError
from lmtrain.files import read_lines

RECIPES = Path(__file__).with_name("recipes")

Rate = Annotated[float, Field(ge=0, lt=1)]
Size = Annotated[int, Field(gt=0, le=65_536)]
Auto = Literal["auto"]


class Settings(BaseModel):
    """A part of a recipe. `recipes/default.toml` says what each setting means."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class TextSettings(Settings):
    """How the corpus is tokenized, and what its vocabulary holds."""

    units: Literal["words", "subwords"] | Auto
    subwords: Annotated[int, Field(gt=0, le=1_000_000)] | Auto
    vocabulary: Annotated[int, Field(ge=3)]
    min_count: PositiveInt | Auto
    tokenized: bool | Auto
    lowercase: bool | Auto
    wrapped: bool | Auto
    sentence_lines: bool | Auto


class Network(Settings):
    """What lies between the embeddings and the output layer: a model, or a mixture's member."""

    kind: Literal["fnn", "fofe", "srnn", "rnn", "lstm", "lsrc", "mixture"]
    hidden: Size
    layers: Annotated[int, Field(gt=0, le=64)] = 1
    bottleneck: Annotated[int, Field(ge=0, le=65_536)] = 0
    context: Annotated[int, Field(gt=0, le=256)] = 4
    context_weight: Literal["fixed", "independent", "dependent"] = "dependent"
    forgetting: Rate = 0.7
    members: tuple["Network", ...] = ()
    model_dropout: Rate = 0.0

    @model_validator(mode="after")
    def _members_belong_to_mixtures(self) -> Self:
        if (self.kind == "mixture") != bool(self.members):
            raise ValueError('give `members` with kind = "mixture", and with no other kind')
        return self

    def walk(self) -> list["Network"]:
        return [self, *(network for member in self.members for network in member.walk())]


class ModelSettings(Network):
    """The whole model: its network and its word tables."""

    embedding: Size
    tied: bool
    embedding_std: PositiveFloat | Literal["glorot"]


class OutputSettings(Settings):
    """The output layer under which the model is trained."""

    kind: Literal["softmax", "snce", "bnce", "adaptive-bnce", "batch-softmax", "sampled-softmax"]
    samples: PositiveInt
    full_finish: Annotated[float, Field(ge=0, le=1)]
    log_z: float
    unigram_bias: bool

    @model_validator(mode="after")
    def _finish_keeps_the_normalizer_free(self) -> Self:
        if self.full_finish and self.self_normalizing:
            raise ValueError(
                "a full softmax would undo NCE's fixed normalizer. Set full_finish = 0"
            )
        return self

    @property
    def self_normalizing(self) -> bool:
        return self.kind.endswith("nce")


class TrainingSettings(Settings):
    """The optimizer, its schedule, and the regularization."""

    optimizer: Literal["adamw", "sgd"]
    schedule: Literal["linear", "halving"]
    epochs: PositiveFloat | Auto
    restart: NonNegativeFloat
    streams: Size | Auto
    bptt: Size
    learning_rate: PositiveFloat
    table_rate: PositiveFloat
    momentum: Rate
    weight_decay: NonNegativeFloat | Auto
    clip: NonNegativeFloat
    dropout: Rate | Auto
    embedding_dropout: Rate | Auto
    variational_dropout: Rate
    word_dropout: Rate
    weight_dropout: Rate
    activation_penalty: NonNegativeFloat
    precision: Literal["float32", "bfloat16"] | Auto
    fresh_starts: bool
    calibrate: bool
    validation_tokens: NonNegativeInt
    checkpoint_steps: PositiveInt
    seed: Annotated[int, Field(ge=0, lt=2**32)]

    def sized(self, tokens: int) -> Self:
        """Replace each "auto" by a value that suits a training text of `tokens` tokens."""
        millions = tokens / 1e6
        # Passes pay most near a million tokens. Less text is soon learned by heart, and more text
        # needs fewer of them.
        passes = max(round(min(12 * millions**0.23, 11.5 * millions**-0.8)), 1)
        epochs = passes if self.epochs == "auto" else self.epochs
        # Dropout rises with the passes, and falls with the text.
        dropout = 0.11 * math.log(max(epochs, 1)) * max(millions**-0.25, millions**-0.15)
        # At least 100 steps a pass, while the text allows.
        streams = min(max(tokens // (100 * self.bptt), 2), 32)
        steps = tokens / self.bptt / (streams if self.streams == "auto" else self.streams)
        # Weight decay acts per step, and must do as much in a short pass as in a long one.
        weight_decay = min(0.08 * max(1400 / steps, 1), 2.0) if self.optimizer == "adamw" else 0.0
        dropout = round(min(dropout, 0.5), 2) if self.dropout == "auto" else self.dropout
        values = {
            "epochs": epochs,
            "dropout": dropout,
            "embedding_dropout": dropout,
            "streams": streams,
            "weight_decay": round(weight_decay, 2),
        }
        return self.model_copy(
            update={name: value for name, value in values.items() if getattr(self, name) == "auto"}
        )


class Recipe(Settings):
    """Every setting of a run."""

    text: TextSettings
    model: ModelSettings
    output: OutputSettings
    training: TrainingSettings


def recipe_names() -> list[str]:
    """The built-in recipes. Those whose file begins with `_` only serve the others."""
    paths = RECIPES.rglob("[!_]*.toml")
    return sorted(path.relative_to(RECIPES).with_suffix("").as_posix() for path in paths)


def load_recipe(*names: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    """Lay recipes (names or files) over the default one, then `SECTION.KEY=VALUE` overrides."""
    layers = [layer for name in ("default", *names) for layer in _layers(str(name), Path(), ())]
    merged: dict[str, dict[str, Any]] = {}
    for layer in [*layers, *map(_override, overrides)]:
        for section, values in layer.items():
            if not isinstance(values, dict):
                raise LmtrainError(
                    f"the recipe sets `{section}` outside any section. "
                    "Put it under [text], [model], [output] or [training]."
                )
            merged.setdefault(section, {}).update(values)
    try:
        return Recipe.model_validate(merged)
    except ValidationError as error:
        raise LmtrainError(f"the recipe is not valid: {_explain(error)}") from error


def recipe_path(name: str, folder: Path = Path()) -> Path:
    built_in = RECIPES / f"{name}.toml"
    path = (built_in if built_in.is_file() else folder / name).resolve()
    if not path.is_file():
        close = difflib.get_close_matches(name, recipe_names(), n=1)
        hint = f"Did you mean {close[0]}? " if close else ""
        raise LmtrainError(f"no recipe or file is named {name}. {hint}See `lmtrain recipes`.")
    return path


def _layers(name: str, folder: Path, seen: tuple[Path, ...]) -> list[dict[str, Any]]:
    path = recipe_path(name, folder)
    if path in seen:
        raise LmtrainError(f"{path} extends itself. Remove an `extends` line.")
    try:
        layer = tomllib.loads("".join(read_lines(path)))
    except tomllib.TOMLDecodeError as error:
        raise LmtrainError(f"{path} is not valid TOML: {error}") from error
    base = layer.pop("extends", None)
    return [*(_layers(str(base), path.parent, (*seen, path)) if base else []), layer]


def _override(assignment: str) -> dict[str, Any]:
    name, equals, text = (part.strip() for part in assignment.partition("="))
    section, dot, key = name.partition(".")
    if not (equals and dot):
        raise LmtrainError(f"cannot read the setting {assignment}. Write it as training.epochs=3.")
    try:
        return {section: {key: tomllib.loads(f"value = {text}")["value"]}}
    except tomllib.TOMLDecodeError:
        return {section: {key: text}}  # The shell has eaten a string's quotes.


def _explain(error: ValidationError) -> str:
    problems: dict[str, list[str]] = {}
    for item in error.errors():
        # A union reports once per alternative, under a last part that names the alternative.
        parts = [str(part) for part in item["loc"]]
        if parts[-1] in ("bool", "constrained-int", "constrained-float") or "[" in parts[-1]:
            parts.pop()
        unknown = item["type"] == "extra_forbidden"
        message = (
            "no such setting (`lmtrain recipes default` lists them)" if unknown else item["msg"]
        )
        problems.setdefault(".".join(parts), []).append(message[0].lower() + message[1:])
    return "; ".join(f"{name}: {', or '.join(messages)}" for name, messages in problems.items())
