"""The defaults beside PyTorch Geometric's GCN and APPNP, on Planetoid's split of Cora and Citeseer.

All get the first 20 labels of each class, and are scored on the 1,000 test rows. The networks also get the 500
validation labels, to choose among 200 epochs; graphssl does not. They have their papers' sizes and rates, and take
their features as a sparse matrix, which is the faster way. Times are the best of several warm runs.
"""

import datasets
import numpy as np
from harness import best_time, header, installed, row, run_cases

import graphssl

PER_CLASS = 20
VALIDATION_ROWS = 500
EPOCHS = 200
SEEDS = 5


def train(architecture, X, edges, truth, labelled, seed):
    """Each node's class at the epoch that does best on the validation labels."""
    import torch
    from sklearn.preprocessing import normalize
    from torch.nn.functional import cross_entropy, dropout
    from torch_geometric.nn import APPNP, GCNConv
    from torch_geometric.utils import to_undirected

    torch.manual_seed(seed)
    words = normalize(X, "l1").tocoo()
    places = torch.tensor(np.array([words.row, words.col]), dtype=torch.long)
    values = torch.tensor(words.data)
    links = to_undirected(torch.tensor(edges.T, dtype=torch.long))
    targets = torch.tensor(truth)
    is_gcn = architecture == "GCN"
    hidden = 16 if is_gcn else 64
    first = torch.nn.Linear(X.shape[1], hidden)
    torch.nn.init.xavier_uniform_(first.weight)
    classes = int(truth.max()) + 1
    second = GCNConv(hidden, classes, cached=True) if is_gcn else torch.nn.Linear(hidden, classes)
    spread = APPNP(K=1, alpha=0, cached=True) if is_gcn else APPNP(K=10, alpha=0.1, cached=True)

    def forward(is_training):
        rows = torch.sparse_coo_tensor(places, dropout(values, 0.5, is_training), X.shape, check_invariants=False)
        layer = torch.sparse.mm(rows, first.weight.T)
        if is_gcn:  # a graph convolution is a product with the weights, and then one step along the links
            return second(dropout((spread(layer, links) + first.bias).relu(), 0.5, is_training), links)
        return spread(second(dropout((layer + first.bias).relu(), 0.5, is_training)), links)

    groups = [{"params": first.parameters(), "weight_decay": 5e-4}, {"params": second.parameters()}]
    optimiser = torch.optim.Adam(groups, lr=0.01)
    validation = slice(labelled, labelled + VALIDATION_ROWS)
    most_right = -1
    for _ in range(EPOCHS):
        optimiser.zero_grad()
        cross_entropy(forward(True)[:labelled], targets[:labelled]).backward()
        optimiser.step()
        with torch.no_grad():
            found = forward(False).argmax(dim=1)
        right = int((found[validation] == targets[validation]).sum())
        if right > most_right:
            most_right = right
            best = found
    return best.numpy()


def compare(folder, name):
    X, _ = datasets.load(folder, name)
    with np.load(folder / f"{name}.npz") as file:
        truth = file["y_true"].astype(int)
        edges = file["edges"]
        test = file["test_idx"]
    labelled = PER_CLASS * (truth.max() + 1)
    y = datasets.reveal(truth, np.arange(labelled))

    def defaults(seed):
        return graphssl.propagate(X, y, graph=graphssl.Graph.from_edges(edges, n=len(y)), random_state=seed).labels

    runs = {"graphssl": defaults}
    if installed("torch_geometric"):
        for architecture in ("GCN", "APPNP"):
            runs[architecture] = lambda seed, kind=architecture: train(kind, X, edges, truth, labelled, seed)
    header(name.title(), "Accuracy, %", "Range over seeds", "Time, s", "Against graphssl")
    times = []
    for title, run in runs.items():
        accuracies = [100 * (run(seed) == truth)[test].mean() for seed in range(SEEDS)]
        times.append(best_time(lambda run=run: run(0))[0])
        spread = f"{min(accuracies):.1f} to {max(accuracies):.1f}"
        row(title, f"{np.mean(accuracies):.1f}", spread, times[-1], f"{times[-1] / times[0]:.1f}×")


def cora(folder):
    compare(folder, "cora")


def citeseer(folder):
    compare(folder, "citeseer")


if __name__ == "__main__":
    run_cases(__doc__, cora, citeseer)
