"""metapath2vec (Dong et al., 2017) features for the nodes of ogbn-mag that have none."""

import itertools

import dgl
import numpy as np
import torch
from torch import nn
from torch.nn import functional
from tqdm import tqdm

from supernorm.data import fingerprint
from supernorm.data.cache import cached_arrays
from supernorm.data.dataset import Dataset
from supernorm.data.edges import offsets
from supernorm.methods.nodes.mag import KINDS, typed_graph
from supernorm.methods.nodes.task import dense_features
from supernorm.settings import MethodSettings, RunSpec

METAPATH = (
    *("writes", "has_topic", "rev_has_topic", "rev_cites", "rev_writes"),
    *("affiliated_with", "rev_affiliated_with", "writes", "cites", "rev_writes"),
)
CONTEXT, NEGATIVES, BATCH, RATE = 7, 5, 128, 0.01
FORMAT = 1  # part of the cache key: raise it when the same settings give other features


def walks(graph: dgl.DGLGraph, authors: torch.Tensor, length: int) -> tuple[torch.Tensor, torch.Tensor]:
    """A walk from each author, and `NEGATIVES` rows of random nodes of the same types after that author.

    Nodes are numbered across the types. A walk that meets a dead end goes on with −1.
    """
    path = list(itertools.islice(itertools.cycle(METAPATH), length))
    found, types = dgl.sampling.random_walk(graph, authors, metapath=path)
    starts = dict(zip(KINDS, offsets([graph.num_nodes(kind) for kind in KINDS]).tolist(), strict=False))
    first, count = torch.tensor([(starts[kind], graph.num_nodes(kind)) for kind in graph.ntypes])[types].T
    drawn = (torch.rand(NEGATIVES * len(authors), length + 1, dtype=torch.float64) * count).long()
    drawn[:, 0] = authors.repeat(NEGATIVES)
    return torch.where(found < 0, -1, found + first), torch.where(count == 0, -1, drawn + first)


def skip_gram_loss(embedding: nn.Embedding, rows: torch.Tensor, sign: int) -> torch.Tensor:
    """The mean of −log sigmoid(sign · x_u · x_v), from each window's first node u to its others."""
    vectors, windows = embedding(rows.clamp(min=0)), rows.shape[1] - CONTEXT + 1
    products = torch.bmm(vectors[:, :windows], vectors.transpose(1, 2))
    steps = torch.arange(rows.shape[1], device=rows.device)
    ahead = steps - steps[:windows, None]
    counts = (ahead > 0) & (ahead < CONTEXT) & (rows[:, :windows, None] >= 0) & (rows[:, None] >= 0)
    return (functional.softplus(-sign * products) * counts).sum() / counts.sum().clamp(min=1)


def metapath2vec(graph: dgl.DGLGraph, width: int, method: MethodSettings, device: torch.device) -> np.ndarray:
    """One vector per node, from a fixed seed. DGL's own class has one walk per node, and other negatives."""
    torch.manual_seed(0)
    dgl.seed(0)
    embedding = nn.Embedding(graph.num_nodes(), width, sparse=True).to(device)
    optimizer = torch.optim.SparseAdam(list(embedding.parameters()), RATE)
    orders = (torch.randperm(graph.num_nodes("author")) for _ in range(method.walk_epochs))
    batches = [authors for order in orders for authors in order.split(BATCH) if len(authors)]
    for authors in tqdm(batches, "metapath2vec", leave=False, disable=None):
        real, drawn = (
            rows.to(device) for rows in walks(graph, authors.repeat(method.walks), method.walk_length)
        )
        (skip_gram_loss(embedding, real, 1) + skip_gram_loss(embedding, drawn, -1)).backward()
        optimizer.step()
        optimizer.zero_grad()
    return embedding.weight.numpy(force=True)


def completed_features(dataset: Dataset, spec: RunSpec, device: torch.device) -> np.ndarray:
    """The dataset's features. In ogbn-mag, all but the papers get embeddings, which are learned once."""
    features, method = dense_features(dataset), spec.method
    if dataset.name != "ogbn-mag" or spec.dataset.generated:
        return features

    def build() -> dict[str, np.ndarray]:
        graph = typed_graph(dataset, spec.dataset.limit)
        return {"others": metapath2vec(graph, features.shape[1], method, device)[graph.num_nodes("paper") :]}

    key = f"metapath2vec {fingerprint(dataset)} {method.walk_length} {method.walks} {method.walk_epochs} {FORMAT}"
    others = cached_arrays(key, build)["others"]
    return np.concatenate([features[: len(features) - len(others)], others])
