"""Columns of text: which they are, and their word and character n-grams, weighted by tf-idf.

A column gives `width` dense features, which an encoder fills or else a sketch of the n-grams. With `slots`, the
n-grams follow as they are: so many indices into `terms`, and so many weights. A row of a few hundred numbers thus
stands for one of tens of thousands. The terms are hashed, so that a model holds no training text.
"""

import functools
import itertools
import re
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ans_tune.tables import cells
from ans_tune.tables.spelling import hashed

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SKETCH_WIDTH, _SKETCH_SCALE = 1024, 8.0
_MOST_TERMS, _MOST_SLOTS, _FEWEST_SLOTS, _MOST_CELLS = 16_000, 512, 64, 10**8
_MOST_CHARACTERS, _MOST_ROWS_FITTED, _ROWS_AT_ONCE = 10_000, 30_000, 5000
# Few enough that many texts share each, and enough that few known terms do.
_BUCKETS = 2**20
_LEAST_WORDS, _MOST_NAMES, _SAMPLE = 3, 64, 300
_SECONDS_A_ROW, _SECONDS_A_CHARACTER = 2e-5, 1e-6
_WORD = re.compile(r"\w+|[^\w\s]")
# Chinese, Japanese and Thai are written without spaces. Two of their letters count as a word.
_SPACED_WORD = re.compile(
    r"[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{1,2}|[^\s\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]+"
)
_LETTER = re.compile(r"[^\W\d]")
_LETTERS = "#"
"""Begins a term that is a run of characters. No word does, since a mark is a word by itself."""


def is_text(own: pd.Series) -> bool:
    """Whether the cells are of several words, and too varied to be categories."""
    if not isinstance(own.dtype, pd.StringDtype):
        return False
    sample = [text[:200] for text in own.iloc[:: 1 + len(own) // _SAMPLE] if text]
    words = sum(bool(_LETTER.search(word)) for text in sample for word in _SPACED_WORD.findall(text))
    if not sample or words < _LEAST_WORDS * len(sample):
        return False
    counts = own[own != ""].value_counts()
    return bool(2 * (counts == 1).sum() > counts.sum() or len(counts) > max(_MOST_NAMES, counts.sum() / 10))


def fit_text(own: pd.Series, *, embedding: int, with_slots: bool, in_buckets: bool) -> dict[str, Any]:
    """`embedding` is the encoder's width, or 0 without one. `terms` has one a line, after its count of rows.

    Unless they are put `in_buckets`, terms keep their own features, and get hashes that are long enough for that.
    """
    column = {"kind": "text", "width": embedding or _SKETCH_WIDTH, "embedded": bool(embedding), "slots": 0}
    texts = cells.words(own).iloc[:: 1 + len(own) // _MOST_ROWS_FITTED].tolist()
    if embedding and not with_slots:
        return column | {"rows": 0, "terms": "", "stored_as": "text"}
    column["stored_as"] = "buckets" if in_buckets else "hashes"
    terms: dict[Any, int] = defaultdict(itertools.count().__next__)
    parts = _counts(
        texts, (lambda term: terms[_bucket(term)]) if in_buckets else terms.__getitem__, terms.__len__
    )
    names, lines, lengths = list(terms), [], np.zeros(len(texts), int)
    for part in parts:
        rows = np.bincount(part.indices, minlength=part.shape[1])
        kept = sorted(np.flatnonzero(rows > 1), key=lambda term: (-rows[term], names[term]))[:_MOST_TERMS]
        lines += [f"{rows[term]} {names[term] if in_buckets else hashed(names[term])}" for term in kept]
        lengths += np.diff(part[:, kept].indptr)
    if with_slots and lines:
        most = min(_MOST_SLOTS, max(_FEWEST_SLOTS, _MOST_CELLS // len(own)))
        column["slots"] = int(np.clip(2 * lengths.max(), 1, most))
    return column | {"rows": len(texts), "terms": "\n".join(lines)}


def encode_text(own: pd.Series, column: dict[str, Any], block: NDArray[np.float32]) -> list[str]:
    """Leaves an encoder's features as they are. Returns remarks on the cells."""
    if not column["terms"]:
        return []
    counts, names = zip(*(line.split(" ", 1) for line in column["terms"].split("\n")), strict=True)
    stored_as, texts = column["stored_as"], cells.words(own).tolist()
    terms = {int(name) if stored_as == "buckets" else name: index for index, name in enumerate(names)}
    key_of = _KEYS[stored_as]
    rarity = np.log((1 + column["rows"]) / (1 + np.array(counts, float))) + 1
    width, slots, overflows = column["width"], column["slots"], False
    for start in range(0, len(texts), _ROWS_AT_ONCE):
        of_words, of_letters = _counts(
            texts[start : start + _ROWS_AT_ONCE], lambda term: terms.get(key_of(term)), terms.__len__
        )
        weighted = _weighted(of_words, rarity) + _weighted(of_letters, rarity)
        weighted.sort_indices()
        if not column["embedded"]:
            block[start : start + _ROWS_AT_ONCE, :width] = (weighted @ _sketch(len(terms), width)).toarray()
        for row, (first, end) in enumerate(itertools.pairwise(weighted.indptr) if slots else (), start):
            places, weights = weighted.indices[first:end], weighted.data[first:end]
            if len(places) > slots:
                kept, overflows = np.argsort(-weights, kind="stable")[:slots], True
                places, weights = places[kept], weights[kept]
            block[row, width : width + len(places)] = places
            block[row, width + slots : width + slots + len(places)] = weights
    remarks = [f"Of long texts, only the {slots} weightiest n-grams count"] * overflows
    is_cut = any(len(text) > _MOST_CHARACTERS for text in texts)
    return remarks + [f"N-grams are taken from the first {_MOST_CHARACTERS:,} characters of a text"] * is_cut


def unknown_shares(texts: Sequence[str], column: dict[str, Any], *, were_fitted: bool) -> NDArray[np.float64]:
    """About the share of each text's words that are not among the column's terms. A few words tell little.

    Texts that `were_fitted` are judged as if they had not been, and so without the terms that needed them to be kept.
    """
    known, key_of = _known_terms(column["terms"], 2 + were_fitted), _KEYS[column["stored_as"]]
    is_known = functools.cache(lambda word: str(key_of(word)) in known)
    words = (
        _WORD.findall(unicodedata.normalize("NFKC", text[:_MOST_CHARACTERS]).casefold()) for text in texts
    )
    return np.array([(len(own) - sum(map(is_known, own))) / (len(own) + 3) for own in words])


@functools.lru_cache(8)
def _known_terms(terms: str, least_rows: int) -> set[str]:
    lines = (line.split(" ", 1) for line in terms.split("\n"))
    return {name for rows, name in lines if int(rows) >= least_rows}


def ngram_seconds(own: pd.Series) -> float:
    """About what a core takes to fit and encode a row of the column."""
    lengths = cells.words(own).iloc[:: 1 + len(own) // _ROWS_AT_ONCE].str.len().clip(upper=_MOST_CHARACTERS)
    return _SECONDS_A_ROW + _SECONDS_A_CHARACTER * float(lengths.mean())


def _bucket(term: str) -> int:
    """Words and runs of characters are weighted apart, so each have their own."""
    return zlib.crc32(term.encode(errors="replace")) % _BUCKETS + _BUCKETS * (term[0] == _LETTERS)


_KEYS: dict[str, Callable[[str], int | str]] = {"buckets": _bucket, "hashes": hashed, "text": str}


def _sketch(terms: int, width: int) -> "csr_array":
    """Terms × features. Those that share a feature take turns in their sign, so that they tend to cancel."""
    from scipy.sparse import csr_array

    places = np.arange(terms)
    return csr_array((_SKETCH_SCALE * (-1.0) ** (places // width), (places, places % width)), (terms, width))


def _weighted(counts: "csr_array", rarity: NDArray[np.float64]) -> "csr_array":
    """Each row has a squared length of a half, or is empty."""
    counts.data = (1 + np.log(counts.data)) * rarity[counts.indices]
    counts.data /= np.repeat(np.sqrt(2 * (counts * counts).sum(1)), np.diff(counts.indptr))
    return counts


def _counts(
    texts: Sequence[str], index_of: Callable[[str], int | None], size: Callable[[], int]
) -> tuple["csr_array", "csr_array"]:
    """Rows × terms, of the words with their pairs, and of the runs of characters. A word is taken apart only once."""
    plain = [unicodedata.normalize("NFKC", text[:_MOST_CHARACTERS]).casefold() for text in texts]
    pieces: dict[str, int] = defaultdict(itertools.count().__next__)
    by_piece = _matrix([map(pieces.__getitem__, text.split()) for text in plain], pieces.__len__)
    of_letters = _matrix([map(index_of, _runs(piece)) for piece in pieces], size)
    of_words = _matrix([map(index_of, _words(text)) for text in plain], size)
    of_letters.resize((len(pieces), size()))
    return of_words, by_piece @ of_letters


def _words(text: str) -> list[str]:
    words = [word for word in _WORD.findall(text) if word != _LETTERS]
    return words + [f"{first} {second}" for first, second in itertools.pairwise(words)]


def _runs(piece: str) -> list[str]:
    """In a script of many letters, one alone tells something too."""
    padded, lengths = f" {piece} ", (2, 3, 4) if piece.isascii() else (1, 2, 3)
    return [
        _LETTERS + padded[start : start + length]
        for length in lengths
        for start in range(len(padded) - length + 1)
    ]


def _matrix(rows: Iterable[Iterable[int | None]], size: Callable[[], int]) -> "csr_array":
    from scipy.sparse import csr_array

    indices, ends = list[int](), [0]
    for row in rows:
        indices += [index for index in row if index is not None]
        ends.append(len(indices))
    matrix = csr_array((np.ones(len(indices)), np.array(indices, np.int32), ends), (len(ends) - 1, size()))
    matrix.sum_duplicates()
    return matrix
