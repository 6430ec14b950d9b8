import anndata
import numpy as np
import pandas as pd
import pytest
from helpers import blobs, refusal, reveal, run_command

from graphssl import InputError, propagate

X, TRUTH = blobs([30, 30], gap=8, columns=3)
Y = reveal(TRUTH, 4)
IDS = np.array([f"n{row}" for row in range(60)])

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def test_genes_are_found_by_name():
    obs = pd.DataFrame({"known": pd.Categorical.from_codes(Y, ["B", "T"])}, IDS)
    cells = anndata.AnnData(X, obs, pd.DataFrame(index=["g1", "g2", "g3"]))
    model = propagate(cells, "known").to_model()
    expected = np.array(["B", "T"])[TRUTH].tolist()
    assert model.predict(cells[:, ::-1]).labels.tolist() == expected
    model.save("m.npz")
    cells[:, ::-1].copy().write_h5ad("new.h5ad")
    assert run_command("predict", "m.npz", "new.h5ad")["label"].tolist() == expected
    with pytest.raises(InputError, match=r"lack 1 of the 3 columns .*: g1"):
        model.predict(cells[:, 1:])


def test_a_large_h5ad_is_refused_by_its_unpacked_size(capsys, monkeypatch):
    anndata.AnnData(np.zeros((2000, 500))).write_h5ad("t.h5ad", compression="gzip")
    monkeypatch.setattr("graphssl.runtime.memory.UNCHECKED_BYTES", 0)
    monkeypatch.setattr("graphssl.runtime.memory.available_memory", lambda: 4e6)
    assert "needs about" in refusal(capsys, "t.h5ad")
