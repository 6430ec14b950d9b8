"""Texts. Their readers give the sentences as X, for `embed` or `count_words` to turn into numbers."""

import csv
import zipfile
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer

from sources.saving import whole_file


def _labelled(sentences, labels, several=None):
    """Leaves out the rows whose label holds `several`, the mark between one label and the next."""
    frame = pd.DataFrame({"text": sentences, "label": labels})
    if several:
        frame = frame[~frame["label"].str.contains(several, regex=False)]
    return {"X": frame["text"].to_numpy(object), "y_true": frame["label"].to_numpy(str)}


def _lines(path, encoding="utf-8"):
    return [line.decode(encoding, errors="replace").strip() for line in path.read_bytes().splitlines()]


def read_table(path, *, text, label, header=False, several=None):
    """A CSV, or a TSV without quoting. The columns in `text` are joined."""
    dialect = {"sep": "\t", "quoting": csv.QUOTE_NONE} if path.suffix == ".tsv" else {}
    frame = pd.read_csv(path, header=0 if header else None, dtype=str, keep_default_na=False, **dialect)
    return _labelled(frame[text].agg(". ".join, axis=1), frame[label], several)


def read_lines(sentences, labels, *, several=None):
    return _labelled(_lines(sentences), _lines(labels), several)


def read_trec(path):
    """Each line is `COARSE:fine question`, and the coarse class is the label."""
    lines = _lines(path, "latin-1")
    return _labelled([line.partition(" ")[2] for line in lines], [line.partition(":")[0] for line in lines])


def read_folders(path):
    """A ZIP archive with a .txt file for each text, in a folder for each class."""
    with zipfile.ZipFile(path) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".txt"))
        sentences = [archive.read(name).decode(errors="replace") for name in names]
    return _labelled(sentences, [PurePosixPath(name).parent.name for name in names])


def write_sentences(path, arrays):
    with whole_file(path) as file:
        pd.DataFrame({"text": arrays["X"], "label": arrays["y_true"]}).to_csv(file, index=False, compression="gzip")


def embed(sentences, model, prefix):
    from sentence_transformers import SentenceTransformer

    encoder = SentenceTransformer(model, model_kwargs={"use_safetensors": True})  # the other format is a pickle
    return encoder.encode([prefix + sentence for sentence in sentences], normalize_embeddings=True).astype(np.float16)


def count_words(sentences, most_words):
    return CountVectorizer(max_features=most_words).fit_transform(sentences)
