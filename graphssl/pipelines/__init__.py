"""The runs behind the entry points. Each is a chain of stages that take values and return one.

| Stage | Function | Returns |
|---|---|---|
| options | `config.Config` | What the caller asked for, checked |
| dataset | `inputs.read_inputs`, `inputs.read_targets` | The rows, any given graph, and the labels |
| plan | `plan.make_plan` | The search, the graph's constructor and the solver |
| features, neighbours | `stages.make_points` | `Points`: prepared features over a neighbour cache |
| graph | `stages.make_graph`, `stages.link` | A `Graph`; with its labels, a `LabelledGraph` |
| scores | `scores.score_classes`, `scores.score_values` | The solver's answer, and each row's label and status |
| result | `propagate.run_propagation` | A `Result`, which calibrates and audits when it is asked to |

`default` is the solver that `method="auto"` selects.
"""
