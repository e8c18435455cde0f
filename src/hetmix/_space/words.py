"""Texts as weighted terms: their words, their pairs of words, and each text as a whole."""

import hashlib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hetmix._space.ngram_kernels import count_grams
from hetmix._utils import FloatVector, IntVector

# In the scripts that put no spaces between words, each character stands for one.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー"
_ALONE = rf"([{_UNSPACED}]|[^\pL\pN\pM\s'])"
# Terms that a single row holds are kept only while there are no more than the first number.
_FEW_TERMS = 2**15
_MAX_TERMS = 2**17
_N_BUCKETS = 2**15
_GRAM_RANGE = (3, 5)
# How much a word's n-grams count beside the word itself.
_SPELLING = 0.6
# In characters.
_MAX_REMEMBERED = 4_000_000


@dataclass(frozen=True)
class TermCounts:
    """`counts` is texts by terms. The first terms are the `words`, and the next the `pairs`.

    A pair is two places in `words`. `keys` are the terms' hashes, which model files hold, so the
    way to them must never change.
    """

    words: list[str]
    pairs: IntVector
    keys: Any
    counts: sparse.csr_array

    @classmethod
    def of(cls, texts: Sequence[Any]) -> "TermCounts":
        """A fit reads the same texts several times, so the last few small lists are remembered."""
        written = tuple(map(str, texts))
        return (
            _remembered(written) if sum(map(len, written)) <= _MAX_REMEMBERED else cls._of(written)
        )

    @classmethod
    def _of(cls, texts: Sequence[str]) -> "TermCounts":
        words, found, owners = _split(texts)
        digests = b"".join(hashlib.blake2b(w.encode(), digest_size=8).digest() for w in words)
        keys = np.frombuffer(digests, "<u8")
        follows = owners[1:] == owners[:-1]
        joined = (found[:-1] * len(words) + found[1:])[follows]
        pairs, found_pairs = np.unique(joined, return_inverse=True)
        pairs = np.column_stack(np.divmod(pairs, max(len(words), 1)))
        places = np.arange(len(found)) - np.searchsorted(owners, owners)
        wholes = np.zeros(len(texts), np.uint64)
        np.add.at(wholes, owners, _mixed(keys[found], places.astype(np.uint64)))
        wholes, found_wholes = np.unique(wholes, return_inverse=True)
        rows = np.concatenate([owners, owners[1:][follows], np.arange(len(texts))])
        terms = [found, len(words) + found_pairs, len(words) + len(pairs) + found_wholes]
        keys = np.concatenate([keys, _mixed(keys[pairs[:, 0]], keys[pairs[:, 1]]), wholes])
        entries = np.ones(len(rows), np.float32), (rows, np.concatenate(terms))
        return cls(words, pairs, keys, sparse.csr_array(entries, (len(texts), len(keys))))

    def holders(self, weights: FloatVector) -> FloatVector:
        """For each term, the weight of the texts that hold it."""
        each = weights.repeat(np.diff(self.counts.indptr))
        return np.bincount(self.counts.indices, each, len(self.keys)).astype(np.float64)

    def written(self, term: int) -> str | None:
        """A word or a pair as a reader would write it. Punctuation and whole texts give None."""
        n_words = len(self.words)
        if term >= n_words + len(self.pairs):
            return None
        words = [
            self.words[at] for at in ([term] if term < n_words else self.pairs[term - n_words])
        ]
        if any(unicodedata.category(word[0])[0] in "PC" for word in words):
            return None
        are_unspaced = pc.match_substring_regex(words, f"^[{_UNSPACED}]$")
        return ("" if pc.all(are_unspaced).as_py() else " ").join(words)


_remembered = lru_cache(maxsize=8)(TermCounts._of)


@dataclass(frozen=True)
class Vocabulary:
    """The rising `keys` of the known terms with their rarities, and last that of any other.

    If it `is_complete`, a training text's rarest pairs counted in its length, so a new text's do.
    """

    keys: Any
    rarities: FloatVector
    is_complete: bool

    @classmethod
    def fit(cls, terms: TermCounts, n_rows: FloatVector, most: int = _MAX_TERMS) -> "Vocabulary":
        """`n_rows` counts the rows of each text."""
        holders = terms.holders(n_rows)
        is_word = np.arange(len(holders)) < len(terms.words)
        kept = np.flatnonzero((holders > 1) | is_word | (len(holders) <= _FEW_TERMS))
        kept = kept[np.lexsort((terms.keys[kept], -holders[kept]))[:most]]
        keys, firsts = np.unique(terms.keys[kept], return_index=True)
        rarities = 1 + np.log((1 + n_rows.sum()) / (1 + np.append(holders[kept[firsts]], 1)))
        return cls(keys, rarities.astype(np.float32), len(kept) == len(holders))

    @property
    def width(self) -> int:
        return len(self.keys) + _N_BUCKETS

    def factors(self, terms: TermCounts) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Two matrices whose product is the features: texts by terms, and terms by `width`.

        A text is its terms, weighted by (1 + log count) × rarity to a length of 1. A term is a
        feature of its own. A word is also its character n-grams, which it shares with its other
        forms and its misspellings, and which are all that a new word has.
        """
        n_known = len(self.keys)
        places = np.searchsorted(self.keys, terms.keys)
        is_known = (np.append(self.keys, np.uint64(0))[places] == terms.keys) & (places < n_known)
        rarities = self.rarities[np.where(is_known, places, n_known)]
        rarities[len(terms.words) :] *= is_known[len(terms.words) :] | self.is_complete
        weighted = terms.counts.copy()
        weighted.data = (1 + np.log(weighted.data)) * rarities[weighted.indices]
        weighted.eliminate_zeros()
        known = np.flatnonzero(is_known)
        ones = np.ones(len(known), np.float32)
        own = sparse.csr_array((ones, (known, places[known])), (len(places), n_known))
        spelling = unit_rows(gram_counts(terms.words, _GRAM_RANGE, _N_BUCKETS)) * _SPELLING
        spelling.resize(len(places), _N_BUCKETS)
        return unit_rows(weighted), sparse.hstack([own, spelling], "csr", np.float32)


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def spaced(texts: Sequence[str]) -> list[str]:
    """The texts with spaces around each character of a script that has none."""
    cells = pa.array(texts, pa.large_string())
    return list(pc.replace_substring_regex(cells, f"([{_UNSPACED}])", r" \1 ").to_pylist())


def gram_counts(
    texts: Sequence[str], ngram_range: tuple[int, int], n_buckets: int
) -> sparse.csr_array:
    """Counts of hashed character n-grams, as texts by buckets."""
    # The outer spaces let n-grams mark the start of the first word and the end of the last.
    padded = [f" {' '.join(text.split())} " for text in texts]
    characters = np.frombuffer("".join(padded).encode("utf-32-le"), "<u4")
    bounds = np.cumsum([0, *map(len, padded)])
    parts = count_grams(characters, bounds, *ngram_range, n_buckets)
    return sparse.csr_array(parts, shape=(len(padded), n_buckets))


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    """Scale the rows, in place, to a length of 1."""
    squares = sparse.csr_array((matrix.data**2, matrix.indices, matrix.indptr), matrix.shape)
    lengths = np.sqrt(squares @ np.ones(matrix.shape[1]))
    matrix.data /= np.where(lengths > 0, lengths, 1).repeat(np.diff(matrix.indptr))
    return matrix


def _split(texts: Sequence[str]) -> tuple[list[str], IntVector, IntVector]:
    """The distinct words and signs, and for each occurrence in turn its word and its text."""
    cells = pa.array([folded(text).replace("’", "'") for text in texts], pa.large_string())
    lists = pc.utf8_split_whitespace(pc.replace_substring_regex(cells, _ALONE, r" \1 "))
    tokens = pc.utf8_trim(lists.flatten(), "'")
    is_word = pc.not_equal(tokens, "")
    coded = tokens.filter(is_word).dictionary_encode()
    owners = pc.list_parent_indices(lists).filter(is_word).to_numpy()
    return coded.dictionary.to_pylist(), coded.indices.to_numpy().astype(np.int64), owners


def _mixed(first: Any, second: Any) -> Any:
    """A hash of two hashes in their order, by the last steps of SplitMix64."""
    state = first * np.uint64(0x9E3779B97F4A7C15) + second
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))
