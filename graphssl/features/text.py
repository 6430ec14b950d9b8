"""Encodes a column of text: as counts of its words and their pieces, or by a sentence-transformers model."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from graphssl.errors import InputError, import_extra

BUCKETS = 2**20  # for the words, and as many for their pieces; few of a vocabulary of 100,000 then collide
PIECE_LENGTH = 4  # letters, which lets misspelt and inflected words still meet
PUBLISHED_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")  # "name" or "owner/name", as a model hub has them


@dataclass(frozen=True)
class TextEncoder:
    """Hashing leaves no vocabulary to save.

    Attributes:
        model: A sentence-transformers model's name or folder; None for hashed counts.
    """

    model: str | None = None

    def __call__(self, texts: np.ndarray) -> np.ndarray | sp.csr_matrix:
        """(n, 2 · BUCKETS) sparse counts, the words first; or (n, d) embeddings of length 1."""
        return _embeddings(texts.tolist(), self.model) if self.model else _hashed_counts(texts.tolist())

    def refuse_folder(self) -> None:
        """A model's folder can hold code, so a name that came from a saved file must not lead to one."""
        if not self.model:
            return
        places = (Path(self.model), Path("sentence-transformers", self.model))  # the library tries both
        if not PUBLISHED_NAME.fullmatch(self.model) or any(place.exists() for place in places):
            raise InputError(
                f"This model embeds its text with the folder {self.model!r}, which is not loaded unasked. "
                f"If you trust it, name it again: text_model={self.model!r}, or --text-model in the command."
            )


def _hashed_counts(texts: list[str]) -> sp.csr_matrix:
    from sklearn.feature_extraction.text import HashingVectorizer

    options = {"alternate_sign": False, "norm": None, "dtype": np.float32, "n_features": BUCKETS}
    words = HashingVectorizer(token_pattern=r"\w+", **options)
    pieces = HashingVectorizer(analyzer="char_wb", ngram_range=(PIECE_LENGTH, PIECE_LENGTH), **options)
    return sp.hstack([words.transform(texts), pieces.transform(texts)], "csr")


def _embeddings(texts: list[str], model: str) -> np.ndarray:
    library = import_extra("sentence_transformers", "text")
    try:
        _refuse_own_code(Path(model))
        embedder = library.SentenceTransformer(model, trust_remote_code=False)
        return np.asarray(embedder.encode(texts, normalize_embeddings=True))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"Cannot load the text model {model!r}: {str(error).splitlines()[0]}") from None


def _refuse_own_code(folder: Path) -> None:
    """Some releases of the library import the modules that a local folder lists, whatever `trust_remote_code` says."""
    listing = folder / "modules.json"
    modules = json.loads(listing.read_bytes()) if listing.exists() else []
    for module in modules:
        if not str(module["type"]).startswith("sentence_transformers."):
            raise ValueError(f"it needs code of its own ({module['type']}). Pass its embeddings as a column instead.")
