"""Subword vocabularies: SentencePiece's byte-pair encoding, in which any word can be spelled."""

import io
from collections.abc import Mapping, Sequence
from typing import Self

from lmtrain.errors import LmtrainError, require
from lmtrain.text.characters import UNSPACED_CHARACTER, utf8
from lmtrain.text.vocabulary import END, END_ID, UNKNOWN, UNKNOWN_ID

WORD_START = "\u2581"
_TAGS = {END: END_ID, UNKNOWN: UNKNOWN_ID}
_BYTES = 256
# With about 500 characters of text for each merged piece, even the last is seen tens of times.
_CHARACTERS_A_MERGE, _FEWEST_MERGES, _MOST_MERGES = 500, 100, 16_000
# The frequent words decide the merges, so the learner needs no more text than this.
_MOST_LEARNED_CHARACTERS, _LONGEST_LEARNED_WORD = 4_000_000, 1000


class Subwords:
    """Splits words into pieces. A piece's id is its place in `pieces`."""

    def __init__(self, model: bytes, *, unspaced: bool) -> None:
        require("sentencepiece")
        from sentencepiece import SentencePieceProcessor

        self.model = model
        self._processor = SentencePieceProcessor(model_proto=model)
        self._unspaced = unspaced
        self.pieces: list[str] = self._processor.id_to_piece(list(range(len(self._processor))))

    @classmethod
    def learn(cls, counts: Mapping[str, int], size: int | None, *, unspaced: bool) -> Self:
        """At most `size` pieces for words with these counts, or as many as suit the text."""
        require("sentencepiece")
        from sentencepiece import SentencePieceTrainer

        rows, characters = [], 0
        for word in sorted(counts.keys() - _TAGS, key=lambda word: (-counts[word], word)):
            text = _marked(word[:_LONGEST_LEARNED_WORD], unspaced=unspaced)
            rows.append(f"{text}\t{counts[word]}")
            if (characters := characters + len(text)) > _MOST_LEARNED_CHARACTERS:
                break
        unmerged = len(_TAGS) + _BYTES + len(set("".join(rows)))
        if size is None:
            merges = sum(len(word) * count for word, count in counts.items()) // _CHARACTERS_A_MERGE
            size = unmerged + min(max(merges, _FEWEST_MERGES), _MOST_MERGES)
        elif size < unmerged:
            raise LmtrainError(
                f"the text's characters alone need {unmerged} subwords. Raise text.subwords."
            )
        model = io.BytesIO()
        SentencePieceTrainer.train(
            sentence_iterator=iter(rows),
            input_format="tsv",
            model_writer=model,
            model_type="bpe",
            vocab_size=size,
            hard_vocab_limit=False,
            character_coverage=0.9999,
            byte_fallback=True,
            # The tokenizer has normalized the words, and `_marked` says where they start.
            normalization_rule_name="identity",
            add_dummy_prefix=False,
            remove_extra_whitespaces=False,
            eos_id=END_ID,
            unk_id=UNKNOWN_ID,
            bos_id=-1,
            num_threads=1,
            minloglevel=2,
        )
        return cls(model.getvalue(), unspaced=unspaced)

    def encode(self, word: str) -> list[int]:
        if word in _TAGS:
            return [_TAGS[word]]
        return list(self._processor.encode(utf8(_marked(word, unspaced=self._unspaced))))

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._processor.decode(list(ids))).strip()


def _marked(word: str, *, unspaced: bool) -> str:
    """A word starts with a space, except in a script that has none. There, the spaces with which
    a user marks words must change nothing."""
    return word if unspaced and UNSPACED_CHARACTER.match(word) else f" {word}"
