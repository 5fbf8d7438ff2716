"""Characters: the forms in which programs write them, and scripts that are written unspaced."""

import re
import unicodedata

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc", "'")
    | dict.fromkeys("\u201c\u201d\u201e", '"')
    | dict.fromkeys("\u2010\u2011", "-")
    | dict.fromkeys("\u00ad\u200b\u2060\ufeff", "")
    | {"\u2026": "..."}
)

HAN_AND_KANA = "\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_SOUTHEAST_ASIAN = "\u0e00-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Myanmar and Khmer.
_WIDE_PUNCTUATION = "\u3001-\u303f\uff00-\uff65"

UNSPACED_CHARACTER = re.compile(f"[{HAN_AND_KANA}{_SOUTHEAST_ASIAN}{_WIDE_PUNCTUATION}]")
# Longer than most words of these scripts.
UNSPACED_CLAUSE = re.compile(f"[{HAN_AND_KANA}{_WIDE_PUNCTUATION}]{{5}}|[{_SOUTHEAST_ASIAN}]{{12}}")


def normalize(word: str) -> str:
    """Undo what word processors do: curly quotes, invisible characters, decomposed accents."""
    return word if word.isascii() else unicodedata.normalize("NFC", word.translate(_TYPOGRAPHY))


def is_punctuation(token: str) -> bool:
    return all(unicodedata.category(each)[0] == "P" or each == "`" for each in token)


def utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
