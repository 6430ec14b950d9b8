"""An edge list gives the graph that was meant, or a message with the option."""

from pathlib import Path

import networkx as nx
import numpy as np
import pytest

from graphssl import Graph, InputError
from graphssl.io.load import load, load_file
from graphssl.io.source import Request

CLUB = nx.karate_club_graph()
PAIRS = list(CLUB.edges)

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def read(text, name="g.edges", **options):
    Path(name).write_text(text)
    return load_file(Path(name), Request(**options))


def edges_of(network):
    return {frozenset(pair): weight for *pair, weight in network.to_networkx().edges(data="weight")}


def written(line, name=str):
    return "".join(line.format(name(head), name(tail)) + "\n" for head, tail in PAIRS)


def word(node):
    return "u" if node == 0 else "abcdef"[node // 6] + "uvwxyz"[node % 6]


def tag(node):
    return f"#tag{node}" if node % 3 == 0 else f"user{node}"


def place(node):
    return f"New {word(node)}"


@pytest.mark.parametrize(
    ("top", "line", "name", "weight"),
    [
        ("", "{} {}", str, 1),
        ("", "{} {}\t5", str, 5),
        ("", "{} {}\t5", word, 5),
        ("", "{}  {} 0,5", str, 0.5),
        ("", "{} {} {{}}", str, 1),
        ("", "{} {} {{'colour': 'red', 'weight': np.float64(2.5)}}", str, 2.5),
        ("", "{} {}", word, 1),
        ("", "{}\t{}", tag, 1),
        ("", "{}\t{}", place, 1),
        ("", '"{}" "{}"', place, 1),
        ("", "{},{},", str, 1),
        ("src,dst\n", "{},{}", str, 1),
        ("txId1,txId2\n", "{},{}", str, 1),
        ("Source;Target;Type;Weight\n", "{};{};Undirected;0,5", word, 0.5),
        ("paper reference\n", "{} {}", "p{}".format, 1),
        ("# Nodes: 34\n#FromNodeId\tToNodeId\n", "{}\t{}", str, 1),
        ("My friends,,\n\nfrom,to,weight\n", "{},{},2", word, 2),
    ],
)
def test_the_graph_that_was_meant(top, line, name, weight):
    expected = {frozenset(map(name, pair)): weight for pair in PAIRS}
    assert edges_of(read(top + written(line, name)).network) == expected


def test_comments_are_counted():
    assert "comments: 2" in read("# one\n% two\n" + written("{} {}")).remarks[0]


def test_a_first_line_that_could_be_either_is_refused():
    text = "ann bob\n" + written("{} {}", word)
    with pytest.raises(InputError, match="--header 1 or --header 0"):
        read(text)
    assert (len(read(text, header=1)), len(read(text, header=0))) == (34, 36)


def test_two_kinds_of_node_that_share_numbers():
    text = "user_id,item_id\n0,0\n0,1\n1,1\n"
    with pytest.raises(InputError, match="--nodes separate"):
        read(text)
    assert read(text, nodes="separate").ids.tolist() == ["0", "item_id:0", "item_id:1", "1"]
    assert read(text, nodes="shared").ids.tolist() == ["0", "1"]
    assert len(read("% bip unweighted\n1 1\n1 2\n2 2\n")) == 4


@pytest.mark.parametrize("header", ["src,dst", "source,target", "From,To"])
def test_a_csv_whose_header_names_the_ends(header):
    assert read(f"{header}\n" + written("{},{}"), "g.csv").network.weights.nnz == 2 * len(PAIRS)


@pytest.mark.parametrize("text", ["a,b\n" + written("{},{}"), "src,dst,day\n" + written("{},{},3"), written("{} {}")])
def test_a_csv_that_may_be_edges_is_refused(text):
    Path("y.csv").write_text("id,label\n0,a\n33,b\n")
    with pytest.raises(InputError, match="--format edges"):
        read(text, "g.csv", labels=[Path("y.csv")])


def test_a_table_with_the_columns_source_and_target_stays_a_table():
    assert read("source,target\nweb,a\nshop,\nweb,b\n", "t.csv").labels.tolist() == ["a", "", "b"]


def test_a_seed_with_no_edge_is_a_node():
    Path("y.csv").write_text("id,label\n0,a\n33,b\n99,a\n")
    dataset = read(written("{} {}"), labels=[Path("y.csv")])
    assert (dataset.ids[-1], dataset.labels[-1], dataset.network.weights[-1].nnz) == ("99", "a", 0)
    Path("y.csv").write_text("id,label\nn0,a\nn33,b\n")
    with pytest.raises(InputError, match="not in the input, whose ids look like '0'"):
        read(written("{} {}"), labels=[Path("y.csv")])


@pytest.mark.parametrize(("line", "cause"), [("7", "Line 79"), ("1 2 3", "Line 79")])
def test_a_broken_line_is_named(line, cause):
    with pytest.raises(InputError, match=cause):
        read(written("{} {}") + line)


def test_graphml_defaults_apply():
    graph = nx.path_graph("abc")
    graph.graph |= {"node_default": {"side": "left"}, "edge_default": {"weight": 3.0}}
    graph.nodes["c"]["side"] = "right"
    graph.edges["a", "b"]["weight"] = 0.5
    nx.write_graphml(graph, "g.graphml")
    dataset = load("g.graphml", "side")
    assert dataset.labels.tolist() == ["left", "left", "right"]
    np.testing.assert_array_equal(dataset.network.weights.toarray()[1], [0.5, 0, 3])


def test_a_subclass_of_a_networkx_graph():
    class Mine(nx.Graph):
        pass

    assert load(Mine(CLUB), "club").labels[0] == "Mr. Hi"


@pytest.mark.parametrize("name", ["g.csv", "g.graphml", "g.npz"])
def test_our_exports_are_read_back(name):
    graph = Graph.from_networkx(nx.relabel_nodes(CLUB, "@{}".format))
    graph.save(name)
    assert edges_of(Graph.load(name)) == edges_of(graph)
