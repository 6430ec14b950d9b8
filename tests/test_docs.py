import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from graphssl.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = ["label_table", "label_text", "citation_graph", "clean_labels", "labelling_loop", "new_constructor"]


@pytest.fixture
def clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if re.match(r"graphssl \w+ .*examples/", line)]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_the_pages_code_runs(page, clone, capsys):
    names = {"__name__": __name__}
    for code in blocks(page, "python"):
        exec(code, names)
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_the_pages_commands_on_the_example_run(page, clone):
    for words in commands(page):
        assert main(words) == 0, words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_examples_label_well(name, clone, capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_path(f"examples/{name}.py")
    assert int(re.findall(r"accuracy: (\d+)%", capsys.readouterr().out)[-1]) >= 85


def test_the_picture_is_drawn(clone, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["draw_graphs.py", "graphs.png"])
    runpy.run_path("examples/draw_graphs.py")
    assert (clone / "graphs.png").stat().st_size > 10_000
