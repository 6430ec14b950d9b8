import io
import os
import shutil

import numpy as np
import pytest
from helpers import blobs, path_graph, reveal
from scipy.spatial import KDTree

from graphssl import build_graph, propagate
from graphssl.cli import main
from graphssl.graphs.layout import lay_out, map_rows

NAMES = np.array(["<b id='made'>bold</b>", "$\\oops$ & </title>", ""])


@pytest.fixture(scope="module")
def result():
    X, truth = blobs([150, 150], gap=7, columns=3)
    return propagate(X, NAMES[np.r_[1, reveal(truth[1:], 15)]])


@pytest.mark.parametrize("rows", [np.arange(1797), np.arange(0, 1797, 2)])
def test_the_map_keeps_classes_together(digits, rows):
    places, truth = lay_out(build_graph(digits[0]).weights, rows), digits[2][rows]
    assert (truth[KDTree(places).query(places, 2)[1][:, 1]] == truth).mean() > 0.9


def test_the_page_stays_light():
    count = 200_000
    page = propagate(path_graph(count), np.r_[0, np.full(count - 2, -1), 1]).to_html()
    assert len(map_rows(count)) < page.count("<circle") < 3300
    assert len(page) < 600_000


def test_figures_and_the_notebook_display(result):
    for figure in (result.plot(), result.graph.plot(result.labels), result.graph.plot()):
        figure.savefig(io.BytesIO())
        assert sum(len(dots.get_offsets()) for dots in figure.axes[0].collections) >= 300
    assert result._repr_html_().count("<") == 2


def test_the_command_writes_a_report(digits, tmp_path):
    np.savez(tmp_path / "d.npz", X=digits[0], y=digits[1], ids=[f"img{row}" for row in range(1797)])
    assert main(["propagate", str(tmp_path / "d.npz"), "--report", str(tmp_path / "r.html")]) == 0
    assert "img1796" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs Chromium and ChromeDriver on the PATH")
def test_in_a_browser(result, tmp_path):
    from selenium import webdriver

    ids = [f"<img src=x id=made>{row}" for row in range(300)]
    (tmp_path / "r.html").write_text(result.to_html(ids, "</title><i id=made>"), "utf-8")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or ""
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking"]
    flags += ["disable-component-update", "disable-sync", f"user-data-dir={tmp_path / 'profile'}"]
    for flag in flags + ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        browser.get((tmp_path / "r.html").as_uri())
        assert not browser.find_elements("css selector", "#made, script, img")
        assert browser.find_element("id", "suspects").text.splitlines()[1].startswith(f"{ids[0]} {NAMES[1]} {NAMES[0]}")
        assert len(browser.find_elements("css selector", "#next tr")) == 11
        dot = browser.find_element("css selector", "circle.suspect")
        assert dot.get_attribute("textContent").startswith(ids[0])
        by_label = dot.value_of_css_property("fill")
        browser.find_element("id", "by-confidence").click()
        assert dot.value_of_css_property("fill") != by_label
