"""A trained run, as Python uses it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lmtrain.components import NEURAL, NGRAM, load_predictor
from lmtrain.encoding import EncodedText, WordEncoder
from lmtrain.errors import LmtrainError
from lmtrain.folder import RunFolder
from lmtrain.ngram.arpa import read_arpa
from lmtrain.predictor import Predictor, perplexity
from lmtrain.scoring import Context, SentenceScore
from lmtrain.text.habits import tokenizer_of_counts
from lmtrain.text.tokenizer import words_of
from lmtrain.text.vocabulary import END_ID, UNKNOWN_ID, Tokens, Vocabulary

# A generated line is also cut where its words have this many subwords each.
_MOST_TOKENS_A_WORD = 20


@dataclass(frozen=True)
class Evaluation:
    """How well a model predicts a text."""

    model: str
    perplexity: float
    """Exactly normalized, over every token: `<unk>` and `</s>` too."""
    tokens: int
    unknown_rate: float
    self_normalized_perplexity: float | None = None
    """With NCE's fixed Z in place of the normalizer (eq. 11.2), if the model was trained so."""
    bits_per_byte: float | None = None
    """With the spelling of unknown words, so it compares across vocabularies. None for the
    held-out text of a run of format 1, which kept only the tokens."""


@dataclass(frozen=True)
class Run:
    """A model, or an interpolation of several, with the way in which it reads text."""

    name: str
    """Which models predict, such as `neural` or `adaptive-neural+ngram+cache`."""
    predictor: Predictor
    encoder: WordEncoder
    folder: RunFolder | None
    """None for an ARPA file."""

    @property
    def vocabulary(self) -> Vocabulary:
        return self.encoder.vocabulary

    def context(self) -> Context:
        """A fresh context, which remembers what it scores."""
        return Context(self.predictor, self.encoder)

    def score(self, sentences: Iterable[str], *, carry: bool = False) -> list[SentenceScore]:
        """Score each sentence afresh or, with `carry`, in the context of those before it."""
        if isinstance(sentences, str):
            raise TypeError("give a list of sentences, not one string")
        shared = self.context() if carry else None
        return [(shared or self.context()).score(sentence) for sentence in sentences]

    def encode(self, text: str | Path) -> Tokens:
        """The ids of a text file's tokens, with a `</s>` after each line."""
        return self.encoder.encode_file(Path(text)).tokens

    def evaluate(self, text: str | Path) -> Evaluation:
        """The perplexity and the bits per byte of a text file, read as one stream."""
        return self.evaluate_encoded(self.encoder.encode_file(Path(text)))

    def evaluate_held_out(self) -> dict[str, Evaluation]:
        """The same for the run's own texts: `valid` and, if there is one, `test`."""
        if (folder := self.folder) is None:
            raise LmtrainError("an ARPA file has no held-out text. Give a text file after it.")
        return {split: self.evaluate_encoded(folder.text(split)) for split in folder.held_out()}

    def evaluate_encoded(self, text: EncodedText) -> Evaluation:
        self_normalized = None
        if self.folder and self.name == NEURAL and self.folder.recipe.output.self_normalizing:
            from lmtrain.neural.predictor import NeuralPredictor

            assert isinstance(self.predictor, NeuralPredictor)
            scores, log_normalizers = self.predictor.scores(text.tokens)
            self_normalized = perplexity(scores - self.folder.recipe.output.log_z)
            log_probabilities = scores - log_normalizers
        else:
            log_probabilities = self.predictor.log_probabilities(text.tokens)
        bits = text.spelling_bits - float(log_probabilities.sum()) / math.log(2)
        return Evaluation(
            self.name,
            perplexity(log_probabilities),
            len(text.tokens),
            float(np.mean(text.tokens == UNKNOWN_ID)),
            self_normalized,
            bits / text.bytes if text.bytes else None,
        )

    def generate(
        self,
        prompt: str = "",
        *,
        temperature: float = 1.0,
        top_k: int | None = None,
        max_words: int = 100,
        seed: int | None = None,
    ) -> Iterator[str]:
        """Yield sampled lines without end, each going on from `prompt`. None has `<unk>` drawn."""
        if not 0 <= temperature < math.inf:
            raise LmtrainError(f"the temperature is {temperature}. Give a number of 0 or more.")
        random = np.random.default_rng(seed)
        opening = self.encoder.encode_words(words_of(prompt), ends_line=False)
        opening_ids = [token for word in opening for token in word.ids]
        while True:
            read = self.predictor.reader()
            drawn: list[int] = []
            unread, words = [END_ID, *opening_ids], 0
            while len(drawn) < max_words * _MOST_TOKENS_A_WORD:
                chances = read(np.array(unread, dtype=np.int32))[-1]
                chances[[UNKNOWN_ID] if opening_ids or drawn else [UNKNOWN_ID, END_ID]] = 0
                best = np.argsort(-chances, kind="stable")[: top_k if temperature else 1]
                chances = (chances[best] / chances[best[0]]) ** (1 / (temperature or 1))
                token = int(random.choice(best, p=chances / chances.sum()))
                words += self.encoder.starts_word(token)
                if token == END_ID or words > max_words:
                    break
                drawn.append(token)
                unread = [token]
            yield self.encoder.decode(opening, drawn)


def load(path: str | Path, *, ngram: bool = False, cache: bool = False, adapt: bool = False) -> Run:
    """Load a run's folder, or an ARPA file.

    `ngram` and `cache` interpolate with the run's n-gram model, and with a cache of recent words.
    With `adapt`, the neural model learns from the text as it reads.
    """
    path = Path(path)
    if not path.is_file():
        folder = RunFolder(path)
        name, predictor = load_predictor(folder, ngram=ngram, cache=cache, adapt=adapt)
        return Run(name, predictor, folder.encoder, folder)
    if path.suffix in (".pt", ".npz", ".json"):
        raise LmtrainError(f"{path} is only a part of a run. Give the folder, {path.parent}.")
    if adapt:
        raise LmtrainError("an ARPA file has no neural model to adapt. Leave out --adapt.")
    if cache:
        raise LmtrainError(
            "a cache needs validation text for its weights, and an ARPA file has none. "
            f"Make a run with `lmtrain ngram CORPUS --out RUN --from-arpa {path}`."
        )
    model, vocabulary = read_arpa(path)
    tokenizer = tokenizer_of_counts(vocabulary.counts_by_word())
    tokenizer = replace(tokenizer, sentence_lines=_ends_at_stops(model, vocabulary))
    return Run(NGRAM, model, WordEncoder(tokenizer, vocabulary), None)


def _ends_at_stops(model: Predictor, vocabulary: Vocabulary) -> bool:
    """Whether a model was made from a sentence a line. One with no full stop is taken to be."""
    tokens = np.array([UNKNOWN_ID, *vocabulary.encode(["."]), END_ID], dtype=np.int32)
    return "." not in vocabulary or bool(model.log_probabilities(tokens)[-1] > math.log(0.5))
