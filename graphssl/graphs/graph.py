"""The graph that constructors return and methods run on."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from graphssl.data.labels import AUTO, encode_labels
from graphssl.errors import InputError
from graphssl.graphs.components import connected_components
from graphssl.graphs.edges import Edges, with_values
from graphssl.graphs.given import check_weights, weights_from_edges
from graphssl.graphs.layout import lay_out, map_rows
from graphssl.graphs.points import spatial
from graphssl.graphs.stats import describe
from graphssl.plots.figures import draw_graph
from graphssl.runtime.threads import in_spans

if TYPE_CHECKING:
    import networkx
    from matplotlib.figure import Figure


@dataclass(eq=False, repr=False)
class Graph:
    """An undirected, weighted graph over rows. Make one with `build_graph` or a `from_` method.

    Attributes:
        weights: Symmetric CSR matrix with a zero diagonal, in the caller's row order. Treat it as read-only.
        lengths: The same edges' distances, where the graph was built from features. The zero distance
            between copies is stored explicitly.
        nodes: Each row's name, where the graph came from NetworkX.
        description: How it was made.
        remarks: What was changed or noticed on the way.
        fingerprint: A digest of the rows that it was built from; it then refuses any others.
        metric, radii: What the lengths measure, and the size of each row's neighbourhood, which tells gaps in
            the data from ordinary edges.
    """

    weights: sp.csr_matrix
    lengths: sp.csr_matrix | None = None
    nodes: Sequence[Hashable] | None = None
    description: str = "given"
    remarks: list[str] = field(default_factory=list)
    fingerprint: str | None = None
    metric: str | None = None
    radii: np.ndarray | None = None

    def __len__(self) -> int:
        return int(self.weights.shape[0])

    def __repr__(self) -> str:
        return f"Graph({len(self):,} rows, {self.n_edges:,} edges, {self.description})"

    @property
    def n_edges(self) -> int:
        return int(self.weights.nnz // 2)

    @cached_property
    def degrees(self) -> np.ndarray:
        """Each row's total weight."""

        def add_up(rows: slice) -> np.ndarray:
            bounds = self.weights.indptr[rows.start : rows.stop + 1]
            sums = np.add.reduceat(np.append(self.weights.data[bounds[0] : bounds[-1]], 0.0), bounds - bounds[0])
            return np.where(np.diff(bounds), sums[:-1], 0)

        return in_spans(add_up, len(self), float, 8192)

    @property
    def path_lengths(self) -> sp.csr_matrix:
        """Edge lengths for shortest paths: the distances if known, else the reciprocal weights."""
        return self.lengths if self.lengths is not None else with_values(self.weights, 1 / self.weights.data)

    @cached_property
    def components(self) -> np.ndarray:
        """Each row's connected component, numbered from 0."""
        return connected_components(self.weights)

    @cached_property
    def copies(self) -> np.ndarray | None:
        """A number per row that identical rows share; None if no two are known to be identical."""
        if self.lengths is None or self.radii is None:
            return None
        data, limit = self.lengths.data, 1e-5 * self.radii.min()
        is_nil = in_spans(lambda span: spatial(data[span], self.metric) <= limit, len(data), bool)
        return connected_components(self.lengths, is_nil) if is_nil.any() else None

    def plot(self, labels: Any = None) -> "Figure":
        """A matplotlib figure of the graph, or of a sample of a large one, coloured by any labels."""
        rows = map_rows(len(self))
        edges = Edges.from_matrix(self.weights[rows][:, rows])
        known = encode_labels(np.full(len(self), -1) if labels is None else labels, len(self), min_classes=0)
        title = f"{len(self):,} rows, {self.n_edges:,} edges"
        if len(rows) < len(self):
            title += f" ({len(rows):,} rows shown)"
        edge_pairs = np.column_stack([edges.heads, edges.tails])
        return draw_graph(lay_out(self.weights, rows), edge_pairs, known.codes[rows], known.classes, title)

    @property
    def n_components(self) -> int:
        return int(self.components.max()) + 1

    def stats(self, y: Any = None, unlabeled: Any = AUTO) -> dict[str, float]:
        """Degrees, hubness, tail exponent, components, clustering and path length; docs/graphs.md defines them.

        With labels y, also the share of the edges between labelled rows that cross classes.
        """
        codes = None if y is None else encode_labels(y, len(self), unlabeled, min_classes=1).codes
        return describe(self.weights, self.components, codes)

    def save(self, path: str | PathLike) -> None:
        """Write an .npz, which `load` and SciPy both open; or, by extension, a .csv edge list or .graphml."""
        from graphssl.graphs.files import save_graph

        save_graph(self, path)

    @classmethod
    def load(cls, path: str | PathLike) -> "Graph":
        """Read an .npz written by `save` or by `scipy.sparse.save_npz`."""
        from graphssl.graphs.files import load_graph

        return load_graph(path)

    @classmethod
    def from_scipy(cls, weights: Any) -> "Graph":
        """From a square sparse or dense matrix of similarities.

        The diagonal is dropped. An asymmetric matrix W becomes max(W, Wᵀ), and `remarks` says so.
        """
        checked, remarks = check_weights(weights)
        return cls(checked, remarks=remarks)

    @classmethod
    def from_edges(cls, edges: Any, weights: Any = None, n: int | None = None) -> "Graph":
        """From (m, 2) pairs of row numbers. A repeated pair, either way round, keeps its largest weight.

        Args:
            edges: The pairs.
            weights: One per pair; 1 by default.
            n: The number of rows, if the last ones have no edge.
        """
        return cls.from_scipy(weights_from_edges(edges, weights, n))

    @classmethod
    def from_networkx(cls, graph: "networkx.Graph", weight: str | None = "weight") -> "Graph":
        """Rows follow the order of `graph.nodes`, which is kept as `nodes`. Parallel edges add up."""
        import networkx

        try:
            matrix = networkx.to_scipy_sparse_array(graph, weight=weight, dtype=float)
        except (networkx.NetworkXError, TypeError, ValueError) as error:
            raise InputError(f"Cannot read the NetworkX graph: {error}") from None
        result = cls.from_scipy(matrix)
        result.nodes = list(graph.nodes)
        return result

    def to_scipy(self) -> sp.csr_matrix:
        """A copy of the weights that is safe to change."""
        return self.weights.copy()

    def to_networkx(self) -> "networkx.Graph":
        """Edges carry `weight`, and `length` where it is known."""
        import networkx

        nodes, entries = self.nodes or range(len(self)), self.weights.tocoo()
        upper = entries.row < entries.col
        columns = {"weight": entries.data[upper].tolist()}
        if self.lengths is not None:
            columns["length"] = self.lengths.data[upper].tolist()
        graph = networkx.Graph()
        graph.add_nodes_from(nodes)
        graph.add_edges_from(
            (nodes[head], nodes[tail], dict(zip(columns, values, strict=True)))
            for head, tail, *values in zip(entries.row[upper], entries.col[upper], *columns.values(), strict=True)
        )
        return graph
