"""The graphs and methods of a comparison, each planned as `propagate` would plan it."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import product

from graphssl.data.labels import Labels
from graphssl.errors import InputError
from graphssl.graphs import Constructor, Edges, Points
from graphssl.methods import Method
from graphssl.pipelines.config import Config, GraphChoice, is_auto
from graphssl.pipelines.inputs import Inputs
from graphssl.pipelines.plan import Plan, make_plan
from graphssl.pipelines.solver import Solver

MAX_MATCHED_RATIO = 4  # a matched graph's k may be this many times the reference's; the shared search is that wide
BISECTION_STEPS = 12  # narrow the range to a 4,096th


@dataclass(frozen=True, eq=False)
class GraphSetting:
    """One graph of a comparison.

    Attributes:
        group: The graphs for one pair of k and weights form a group. Its first is the reference for the others.
        constructor: None for the input's own graph.
        solvers: One per method.
        is_default: Whether it was asked for as "auto", which lets the automatic method add its second graph.
    """

    group: int
    constructor: Constructor | None
    solvers: list[Solver]
    is_default: bool

    def columns(self) -> tuple[str, int, str]:
        """What the table says under graph, k and weights."""
        if self.constructor is None:
            return "given", 0, "given"
        name = "auto" if self.is_default else self.constructor.describe(without=("k", "weights"))
        return name, self.constructor.k, self.constructor.weights


def plan_graphs(
    inputs: Inputs,
    truth: Labels,
    config: Config,
    *,
    graphs: Sequence[GraphChoice],
    ks: Sequence[int | None],
    weightings: Sequence[str | None],
    methods: Sequence[Method],
) -> tuple[list[GraphSetting], Plan]:
    """A setting per k, weighting and graph, and the plan among theirs that needs the longest lists.

    A k or weighting of None leaves each constructor its own. Whatever `propagate` would refuse is refused here.
    """
    settings = []
    plans = []
    for group, (k, weights) in enumerate(product(ks, weightings)):
        for graph in graphs:
            graph_config = replace(config, graph=graph, options={**config.options, "k": k, "weights": weights})
            graph_inputs = inputs if is_auto(graph) else _without_graph(inputs)
            plan = make_plan(graph_config, graph_inputs)
            solvers = [
                make_plan(replace(graph_config, method=method), graph_inputs, truth).solver for method in methods
            ]
            settings.append(GraphSetting(group, plan.constructor, list(filter(None, solvers)), is_auto(graph)))
            plans.append(plan)
    return settings, max(plans, key=lambda plan: plan.constructor.list_length if plan.constructor else 0)


def _without_graph(inputs: Inputs) -> Inputs:
    if inputs.is_graph_only:
        raise InputError("X is a graph already, and has no features to build others from. Leave graphs= out.")
    return replace(inputs, graph=None)


def search_width(settings: Sequence[GraphSetting], match_edges: bool) -> int:
    """The neighbours per row with which one search serves every graph; 0 if none is built."""
    widths = [setting.constructor.list_length for setting in settings if setting.constructor is not None]
    if match_edges:
        widths += [MAX_MATCHED_RATIO * reference.k for reference in _references(settings).values()]
    return max(widths, default=0)


def _references(settings: Sequence[GraphSetting]) -> dict[int, Constructor]:
    """The first constructor of each group."""
    references: dict[int, Constructor] = {}
    for setting in settings:
        if setting.constructor is None:
            raise InputError("match_edges resizes graphs that are built, so it does not apply to the input's own.")
        references.setdefault(setting.group, setting.constructor)
    return references


def with_matched_edges(settings: Sequence[GraphSetting], points: Points) -> list[GraphSetting]:
    """Each graph resized towards the edge count of its group's reference. `points` has one split's labels."""
    references = _references(settings)
    edge_counts = {group: _count_edges(reference, points) for group, reference in references.items()}
    matched = []
    for setting in settings:
        constructor = setting.constructor
        reference = references[setting.group]
        if constructor is not None and constructor is not reference:
            constructor = _resize(constructor, points, edge_counts[setting.group], MAX_MATCHED_RATIO * reference.k)
        matched.append(replace(setting, constructor=constructor))
    return matched


def _resize(constructor: Constructor, points: Points, n_edges: int, largest: float) -> Constructor:
    """Set the constructor's size option, up to `largest`, so that it gives nearest to `n_edges`; by bisection."""
    option = constructor.size_option
    if option is None:
        return constructor
    is_whole = option != "fraction"
    step = 1 if is_whole else 0
    low: float = step
    high = largest
    attempts = []
    for _ in range(BISECTION_STEPS):
        size = (low + high) // 2 if is_whole else (low + high) / 2
        try:
            candidate = Constructor.create(type(constructor), constructor.get_params() | {option: size})
        except InputError:  # past another of its options, such as `candidates`
            high = size - step
            continue
        count = _count_edges(candidate, points)
        attempts.append((abs(count - n_edges), size, candidate))
        if count < n_edges:
            low = size + step
        else:
            high = size - step
        if low > high or count == n_edges:
            break
    return min(attempts, key=lambda attempt: attempt[:2])[2] if attempts else constructor


def _count_edges(constructor: Constructor, points: Points) -> int:
    constructor.check_memory(len(points))
    return Edges(*constructor.edges(points)).to_matrix(len(points)).nnz // 2


def repeat_suffixes(descriptions: Sequence[Hashable]) -> list[str]:
    """Nothing for the first of equal descriptions, and " #2" and so on for the rest.

    Components that differ only in a function or a long array are described alike, but each needs a row of its own.
    """
    seen: Counter[Hashable] = Counter()
    suffixes = []
    for description in descriptions:
        seen[description] += 1
        suffixes.append(f" #{seen[description]}" if seen[description] > 1 else "")
    return suffixes
