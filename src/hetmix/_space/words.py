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
# Pairs and whole texts that occur in one row only are kept if there are at most this many terms.
_FEW_TERMS = 2**15
# The largest vocabulary. The most frequent terms are kept.
_MAX_TERMS = 2**17
# The number of hash buckets for the character n-grams of words.
_N_BUCKETS = 2**15
_GRAM_RANGE = (3, 5)
# How much a word's n-grams count beside the word itself.
_SPELLING = 0.6
# The most characters in a list of texts whose counts are cached.
_MAX_REMEMBERED = 4_000_000


@dataclass(frozen=True)
class TermCounts:
    """The document-term matrix `counts`, with columns for `words`, `pairs`, then whole texts.

    A pair (bigram) is two indices into `words`. `keys` are the terms' hashes. Model files store
    them, so the hashing must never change.
    """

    words: list[str]
    pairs: IntVector
    keys: Any
    counts: sparse.csr_array

    @classmethod
    def of(cls, texts: Sequence[Any]) -> "TermCounts":
        """The term counts of these texts. Small lists are cached, since a fit rereads them."""
        written = tuple(map(str, texts))
        return (
            _remembered(written) if sum(map(len, written)) <= _MAX_REMEMBERED else cls._of(written)
        )

    @classmethod
    def _of(cls, texts: Sequence[str]) -> "TermCounts":
        words, word_ids, text_ids = _split(texts)
        digests = b"".join(hashlib.blake2b(w.encode(), digest_size=8).digest() for w in words)
        keys = np.frombuffer(digests, "<u8")
        follows = text_ids[1:] == text_ids[:-1]
        joined = (word_ids[:-1] * len(words) + word_ids[1:])[follows]
        pairs, pair_ids = np.unique(joined, return_inverse=True)
        pairs = np.column_stack(np.divmod(pairs, max(len(words), 1)))
        positions = np.arange(len(word_ids)) - np.searchsorted(text_ids, text_ids)
        wholes = np.zeros(len(texts), np.uint64)
        np.add.at(wholes, text_ids, _mixed(keys[word_ids], positions.astype(np.uint64)))
        wholes, whole_ids = np.unique(wholes, return_inverse=True)
        rows = np.concatenate([text_ids, text_ids[1:][follows], np.arange(len(texts))])
        terms = [word_ids, len(words) + pair_ids, len(words) + len(pairs) + whole_ids]
        keys = np.concatenate([keys, _mixed(keys[pairs[:, 0]], keys[pairs[:, 1]]), wholes])
        entries = np.ones(len(rows), np.float32), (rows, np.concatenate(terms))
        return cls(words, pairs, keys, sparse.csr_array(entries, (len(texts), len(keys))))

    def holders(self, weights: FloatVector) -> FloatVector:
        """Each term's document frequency: the total weight of the texts that contain it."""
        each = weights.repeat(np.diff(self.counts.indptr))
        return np.bincount(self.counts.indices, each, len(self.keys)).astype(np.float64)

    def written(self, term: int) -> str | None:
        """A word or a pair as text for display. Punctuation and whole texts give None."""
        n_words = len(self.words)
        if term >= n_words + len(self.pairs):
            return None
        word_ids = [term] if term < n_words else self.pairs[term - n_words]
        words = [self.words[index] for index in word_ids]
        if any(unicodedata.category(word[0])[0] in "PC" for word in words):
            return None
        are_unspaced = pc.match_substring_regex(words, f"^[{_UNSPACED}]$")
        return ("" if pc.all(are_unspaced).as_py() else " ").join(words)


_remembered = lru_cache(maxsize=8)(TermCounts._of)


@dataclass(frozen=True)
class Vocabulary:
    """The sorted hashes (`keys`) of the known terms, and their inverse document frequencies.

    The last of the `rarities` is the IDF of an unknown term. If `is_complete`, no term was dropped
    in training, so unknown pairs count in a new text's norm, as the rarest did in training.
    """

    keys: Any
    rarities: FloatVector
    is_complete: bool

    @classmethod
    def fit(cls, terms: TermCounts, n_rows: FloatVector, most: int = _MAX_TERMS) -> "Vocabulary":
        """The vocabulary of up to `most` terms. Text i occurs in `n_rows[i]` rows."""
        frequencies = terms.holders(n_rows)
        is_word = np.arange(len(frequencies)) < len(terms.words)
        kept = np.flatnonzero((frequencies > 1) | is_word | (len(frequencies) <= _FEW_TERMS))
        commonest_first = np.lexsort((terms.keys[kept], -frequencies[kept]))
        kept = kept[commonest_first[:most]]
        keys, firsts = np.unique(terms.keys[kept], return_index=True)
        with_unknown = np.append(frequencies[kept[firsts]], 1)
        rarities = 1 + np.log((1 + n_rows.sum()) / (1 + with_unknown))
        return cls(keys, rarities.astype(np.float32), len(kept) == len(frequencies))

    @property
    def width(self) -> int:
        return len(self.keys) + _N_BUCKETS

    def factors(self, terms: TermCounts) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Two matrices whose product is the features: texts by terms, and terms by `width`.

        The first is TF-IDF: (1 + log count) × IDF, with rows of unit norm. The second maps a known
        term to its one-hot feature, and a word also to its character n-grams. Those are shared
        with its inflections and misspellings, and are the only features of an unknown word.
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
        one_hot = sparse.csr_array((ones, (known, places[known])), (len(places), n_known))
        ngrams = unit_rows(gram_counts(terms.words, _GRAM_RANGE, _N_BUCKETS)) * _SPELLING
        ngrams.resize(len(places), _N_BUCKETS)
        return unit_rows(weighted), sparse.hstack([one_hot, ngrams], "csr", np.float32)


def folded(text: str) -> str:
    """The text in Unicode NFKC form, case-folded."""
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
    """The distinct tokens, and for each occurrence the index of its token and of its text."""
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
