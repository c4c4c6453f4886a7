import dataclasses
import itertools
import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from supernorm import SuperNorm
from supernorm.data import catalog, load_dataset
from supernorm.data.prepared import dataset_of
from supernorm.graph.structure import Edges
from supernorm.methods.nodes import metapaths
from supernorm.methods.nodes.legnn import LEGNN, Attention, Block
from supernorm.methods.nodes.mag import KINDS, RELATIONS, typed_graph
from supernorm.methods.nodes.sampler import Neighbours
from supernorm.methods.nodes.sign import SIGN, hop_features
from supernorm.nn.layer import use_backend
from supernorm.nn.sizes import Sizes
from tests.data.miniatures import write_csv
from tests.graphs import BACKENDS, dgl

PRODUCTS, MAG = "ogbn-products", "ogbn-mag"
COUNTS = {"author": 60, "field_of_study": 9, "institution": 6, "paper": 150}


def within_classes(random, heads, tails, edges):
    """Random pairs whose ends have the same class, which is a node's number modulo 3."""
    head = random.integers(heads, size=edges)
    return np.column_stack([head, 3 * random.integers(tails // 3, size=edges) + head % 3])


@pytest.fixture
def miniatures(tmp_path, monkeypatch):
    """Both datasets in OGB's layouts. A node's own features say little of its class, and its neighbours much."""
    random, classes = np.random.default_rng(0), np.arange(150) % 3
    splits = {"train": range(90), "valid": range(119, 89, -1), "test": range(120, 150)}
    features = (random.normal(size=(150, 128)) + 0.2 * np.eye(3)[classes][:, np.arange(128) % 3]).round(3)
    products = {
        "raw/edge": within_classes(random, 150, 150, 600),
        "raw/num-node-list": [150],
        "raw/num-edge-list": [600],
        "raw/node-feat": features[:, :100],
        "raw/node-label": classes,
        **{f"split/sales_ranking/{part}": rows for part, rows in splits.items()},
    }
    mag = {
        "raw/num-node-dict": [list(COUNTS), list(COUNTS.values())],
        "raw/node-feat/paper/node-feat": features,
        "raw/node-label/paper/node-label": classes,
        **{f"split/time/paper/{part}": rows for part, rows in splits.items()},
        **{
            f"raw/relations/{head}___{name}___{tail}/edge": within_classes(
                random, COUNTS[head], COUNTS[tail], 300
            )
            for head, name, tail in RELATIONS
        },
    }
    for name, tables in ((PRODUCTS, products), (MAG, mag)):
        facts = dataclasses.replace(catalog.facts(name), nodes=None, edges=None, train_size=None)
        monkeypatch.setitem(catalog.CATALOG, name, facts)
        for path, rows in tables.items():
            write_csv(tmp_path / facts.folder / f"{path}.csv.gz", rows)
    monkeypatch.setenv("SUPERNORM_DATA", str(tmp_path))
    yield mag
    dataset_of.cache_clear()


def test_published_parameter_counts(spec):
    sign = SIGN(spec(PRODUCTS, "sign", shortened=""), Sizes(47, 100))
    legnn = LEGNN(spec(MAG, "legnn", shortened=""), Sizes(349, 128))
    assert [sum(p.numel() for p in net.parameters()) for net in (sign, legnn)] == [3_483_703, 5_147_997]


@pytest.mark.parametrize("norm", ["none", "supernorm"])
@pytest.mark.parametrize(("dataset", "model", "epochs"), [(PRODUCTS, "sign", 20), (MAG, "legnn", 15)])
def test_learns_a_miniature(miniatures, spec, trainer, dataset, model, epochs, norm):
    settings = {"model.width": 32, "trainer.epochs": epochs, "trainer.lr": 0.01, "trainer.batch_size": 45}
    run = trainer(spec(dataset, model, norm, settings | {"method.walk_epochs": 1}, shortened=""))
    list(run.epochs())
    assert run.test_best().metric >= 0.9
    assert np.nanmax(run.state.history.curves["valid"]) >= 0.9  # its rows are not in node order


def test_hops_are_dgls_means():
    data = load_dataset(PRODUCTS, generated=True)
    data = dataclasses.replace(data, source=data.source[data.target > 0], target=data.target[data.target > 0])
    graph, expected = dgl.graph((data.source, data.target)), torch.from_numpy(data.node_features)
    for found in hop_features(data, 3):
        torch.testing.assert_close(torch.from_numpy(found), expected)
        expected = dgl.ops.copy_u_mean(graph, expected)


def test_a_batch_is_scaled_by_the_whole_graphs_sums(spec, trainer):
    task = trainer(spec(PRODUCTS, "sign", "supernorm")).task
    norm = SuperNorm(4).eval()
    for parameter in norm.parameters():
        torch.nn.init.normal_(parameter)
    nodes, features = torch.tensor([7, 3, 50]), torch.randn(120, 4)
    features[nodes] += -features[nodes].mean(0) + 1  # the batch and the graph get the same mean
    others = ~torch.isin(torch.arange(120), nodes)
    features[others] += -features[others].mean(0) + 1
    whole = dgl.graph((task.dataset.source, task.dataset.target))
    expected = norm(whole, features)[nodes]
    torch.testing.assert_close(
        norm(task.norm_graph(nodes.numpy()), features[nodes]), expected, rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize("backend", BACKENDS)
def test_legnn_layer_equals_a_loop_over_nodes(spec, backend):
    layer = use_backend(Attention(spec(MAG, "legnn", settings={"model.heads": 2})), backend).eval()
    edges = {
        ("node", "links", "node"): ([3, 4, 1, 4], [0, 0, 0, 1]),
        ("node", "linked_by", "node"): ([], []),
        ("label", "marks", "node"): ([1], [2]),
        ("node", "has", "label"): ([2, 4], [0, 0]),
    }
    rows, targets = {"node": 5, "label": 2}, {"node": 3, "label": 1}
    relations = {
        key: (torch.arange(rows[key[0]]), Edges.of(*np.array(pairs), rows[key[0]], targets[key[2]])[0])
        for key, pairs in edges.items()
        if pairs[0]
    }
    x, w = {"node": torch.randn(5, 16), "label": torch.randn(2, 16)}, layer.weights
    for kind, found in layer(Block(targets, relations, None), x).items():
        for v, row in enumerate(found):
            messages = []
            for (head, _, tail), pairs in edges.items():
                if tail == kind and pairs[0]:
                    s = (
                        w[head]
                        .source(x[head][[u for u, to in zip(*pairs, strict=True) if to == v]])
                        .view(-1, 2, 8)
                    )
                    t = w[tail].target(x[tail][v]).view(2, 8)
                    logits = (s * w[head].source_attention + t * w[tail].target_attention).sum(
                        2, keepdim=True
                    )
                    messages.append((functional.leaky_relu(logits, 0.2).softmax(0) * s).sum(0).flatten())
            torch.testing.assert_close(
                row, (sum(messages) / len(messages) + w[kind].residual(x[kind][v])).relu()
            )


def test_neighbours_are_drawn_uniformly_without_replacement():
    lists = Neighbours.of(np.array([2, 0, 2, 2, 2, 0, 2]), np.array([10, 1, 11, 12, 13, 2, 14]), 3)
    nodes, places = lists.sample(np.array([0, 1, *[2] * 5000]), 3, np.random.default_rng(0))
    assert (nodes[:2].tolist(), places[:3].tolist()) == ([1, 2], [0, 0, 2])
    triples, counts = np.unique(np.sort(nodes[2:].reshape(-1, 3)), axis=0, return_counts=True)
    assert triples.tolist() == [list(triple) for triple in itertools.combinations(range(10, 15), 3)]
    assert counts == pytest.approx([500] * 10, abs=75)


def test_a_block_holds_the_targets_first_and_all_their_edges(spec, trainer):
    task = trainer(spec(MAG, "legnn")).task
    targets = np.array([9, 2, 40])
    block, ids = task.block(task.labelled_graph(np.array([2, 5])), {"node": targets})
    assert ids["node"][:3].tolist() == targets.tolist()
    used, edges = block.relations["node", "links", "node"]
    found = zip(ids["node"][used[edges.source]], targets[edges.target], strict=True)
    assert sorted(found) == sorted(
        (u, v) for u, v in zip(task.dataset.source, task.dataset.target, strict=True) if v in targets
    )
    assert ids["label"].tolist() == [task.labels[2]]


def test_legnn_in_full_equals_sampling_every_neighbour(spec, trainer):
    run = trainer(spec(MAG, "legnn", "batchnorm", {"method.fanout": 200}))
    list(run.epochs(1))
    assert run.test_best() == pytest.approx(run.evaluate(["test"], 0)[0], rel=1e-4)


def test_legnn_never_sees_a_label_that_it_is_scored_on(spec, trainer, monkeypatch):
    run = trainer(spec(MAG, "legnn", settings={"trainer.batch_size": 20}))
    logits, sizes = run.task._logits, []

    def watched(network, graph, nodes, random):
        marks, has = graph["label", "marks", "node"], graph["node", "has", "label"]
        assert not len(marks.all(nodes)[0])
        assert not np.isin(nodes, has.nodes).any()
        sizes.append((len(marks.nodes), len(nodes)))
        return logits(network, graph, nodes, random)

    monkeypatch.setattr(run.task, "_logits", watched)
    list(run.epochs(1))
    assert sizes == [(36, 20), (36, 16), (72, 20), (72, 4)]


def test_legnn_follows_torchs_cosine_and_stops_when_stalled(spec, trainer):
    run = trainer(spec(MAG, "legnn", settings={"trainer.batch_size": 10, "method.cosine_steps": 7}))
    optimizer = torch.optim.SGD(run.network.parameters(), 1e-3)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 7, 1e-5)
    for step in range(12):
        assert run.batch_rate(0, *divmod(step, 4)) == pytest.approx(cosine.get_last_lr()[0])
        optimizer.step()
        cosine.step()
    run.state.history.best_epoch = 3
    assert [run.epoch_rate(epoch) is None for epoch in (53, 54)] == [False, True]


@pytest.mark.parametrize("limit", [None, 80])
def test_typed_graph_holds_the_datasets_edges(miniatures, limit):
    data = load_dataset(MAG, limit=limit)
    graph = typed_graph(data, limit)
    starts, merged = dict(zip(KINDS, np.cumsum([0, *graph.counts.values()]), strict=False)), []
    for head, name, tail in RELATIONS:
        for relation, owner in ((name, head), (f"rev_{name}", tail)):
            kind, neighbours = graph.relations[relation]
            others, owners = neighbours.all(np.arange(graph.counts[owner]))
            merged += zip(owners + starts[owner], others + starts[kind], strict=True)
    assert sorted(merged) == sorted(zip(data.source, data.target, strict=True))
    if limit is None:
        cites = np.stack(graph.relations["cites"][1].all(np.arange(150))[::-1], 1)
        assert sorted(cites.tolist()) == sorted(
            miniatures["raw/relations/paper___cites___paper/edge"].tolist()
        )


def test_walks_follow_edges_until_a_dead_end(miniatures):
    data = load_dataset(MAG, limit=80)
    graph = typed_graph(data, 80)
    found, drawn = metapaths.walks(graph, np.arange(graph.counts["author"]), 12, np.random.default_rng(0))
    steps = np.stack([found[:, :-1], found[:, 1:]], 2)[found[:, 1:] >= 0]
    assert set(map(tuple, steps)) <= set(zip(data.source, data.target, strict=True))
    assert 0 < (found < 0).mean() < 1
    assert (drawn[:, 1] < graph.counts["paper"]).all()


def test_skip_gram_by_hand():
    embedding = torch.nn.Embedding.from_pretrained(torch.tensor([[1.0], [2.0], [-1.0]]))
    rows = torch.tensor([[0, 1, 2, 0, 0, 0, 1, 2], [1, 2, -1, -1, -1, -1, -1, -1]])
    products = [
        2,
        -1,
        1,
        1,
        1,
        2,
        -2,
        2,
        2,
        2,
        4,
        -2,
        -2,
    ]  # the first walk's two windows, and the second's pair
    for sign in (1, -1):
        expected = np.mean([math.log(1 + math.exp(-sign * product)) for product in products])
        assert metapaths.skip_gram_loss(embedding, rows, sign).item() == pytest.approx(expected)


def test_metapath2vec_brings_a_class_together(miniatures, spec, monkeypatch):
    monkeypatch.setattr(metapaths, "RATE", 0.1)
    settings = {"method.walk_epochs": 60, "method.walks": 1, "method.walk_length": 10}
    data, method = load_dataset(MAG), spec(MAG, "legnn", settings=settings).method
    vectors = metapaths.metapath2vec(typed_graph(data, None), 4, method, torch.device("cpu"))
    products, same = vectors @ vectors.T, np.subtract.outer(*[np.arange(225)] * 2) % 3 == 0
    np.fill_diagonal(products, 0)
    assert products[same].mean() > products[~same].mean() + 0.2


def test_only_papers_keep_their_features(miniatures, spec):
    data = load_dataset(MAG)
    run = spec(MAG, "legnn", settings={"method.walk_epochs": 1}, shortened="")
    features = metapaths.completed_features(data, run, torch.device("cpu"))
    np.testing.assert_array_equal(features[:150], data.node_features[:150])
    assert features.shape == (225, 128)
    assert features[150:].all()
