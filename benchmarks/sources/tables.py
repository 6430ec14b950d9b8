"""Tables of numbers and categories."""

import io
import warnings

import numpy as np
import pandas as pd


def read_delimited(path, *, separator=",", header=False, rows=None, **options):
    """Without a header, the columns are named by their places. The headers of KEEL and ARFF files are passed over."""
    if path.suffix != ".gz":
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        path = io.StringIO("\n".join(line for line in lines if not line.lstrip().startswith(("@", "%"))))
    frame = pd.read_csv(
        path, sep=separator, header=0 if header else None, nrows=rows, na_values="?", skipinitialspace=True
    )
    return encode(frame, **options)


def read_r_data(path, **options):
    import rdata

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Unknown encoding|Missing constructor")  # old files; tibbles
        [frame] = rdata.read_rda(path).values()
    return encode(frame, **options)


def encode(frame, *, label=None, drop=(), categories=(), is_measured=False):
    """Numbers stay, with the median for a gap; other columns become 0/1 columns.

    Args:
        frame: The table.
        label: The column to predict; by default the last.
        drop: Columns to leave out.
        categories: Columns whose numbers are only codes.
        is_measured: The label is a quantity, not a class.
    """
    y = frame.pop(frame.columns[-1] if label is None else label)
    blocks = []
    for name, column in frame.drop(columns=list(drop)).items():
        if pd.api.types.is_numeric_dtype(column) and name not in categories:
            numbers = column.astype(float)
            blocks.append(numbers.fillna(numbers.median()))
        else:
            blocks.append(_indicators(column))
    return {"X": np.column_stack(blocks), "y_true": _targets(y, is_measured)}


def _indicators(column):
    """One column for two values, or else one for each. A gap is a value of its own."""
    indicators = pd.get_dummies(column.astype("string").fillna("?"), dtype=float)
    return indicators.iloc[:, 1:] if indicators.shape[1] == 2 else indicators


def _targets(y, is_measured):
    if is_measured:
        return y.to_numpy(float)
    return pd.factorize(y.to_numpy(), sort=True)[0]  # by value, not in the order of R's levels
