import csv
import gzip
import importlib.util
import itertools

import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from torch.nn import functional

from supernorm.data import catalog, load_dataset
from supernorm.errors import InputError
from supernorm.graph.batch import GraphBatch
from supernorm.methods.molecules import convolutions, forest
from supernorm.methods.molecules.auc import PESG, AUCMargin
from supernorm.methods.molecules.residual import MoleculeNetwork
from supernorm.methods.molecules.stages import stage_rate
from supernorm.nn.sizes import Sizes
from tests.graphs import BACKENDS

HIV = "ogbg-molhiv"
SMALL = {"dataset.generated": True, "model.width": 8, "model.layers": 3, "method.trees": 5}
needs_rdkit = pytest.mark.skipif(importlib.util.find_spec("rdkit") is None, reason="needs the chem extra")


def objective(p, a, b, alpha):
    loss = AUCMargin(p)
    loss.load_state_dict({"a": torch.tensor(a), "b": torch.tensor(b), "alpha": torch.tensor(alpha)})
    return loss


def test_auc_margin_by_hand():
    value = objective(0.25, 0.5, 0.1, 2.0)(torch.tensor([0.9, 0.3, 0.5]), torch.tensor([1.0, 0, 0]))
    # 0.75 · 0.16/3 + 0.25 · (0.04 + 0.16)/3 + 4 · (0.1875 + (0.2 − 0.675)/3) − 0.1875 · 4
    assert value.item() == pytest.approx(0.04 + 0.05 / 3 + 0.35 / 3 - 0.75)


def test_pesg_by_hand():
    loss, theta = objective(0.5, 0.3, 0.1, 0.5), torch.nn.Parameter(torch.tensor([1.0, -2.0]))
    optimizer = PESG([theta], loss, lr=0.1, gamma=10, weight_decay=0.01)

    def step(*gradient):
        theta.grad = torch.tensor(gradient)
        optimizer.step()
        return theta.tolist()

    step(0.0, 0.0)
    assert 0 < optimizer.state[theta]["reference"].abs().max() < 0.05
    assert loss.alpha.item() == pytest.approx(0.5 + 0.2 * (1 + 0.1 - 0.3 - 0.5))
    optimizer.restart()
    theta.data, optimizer.state[theta]["reference"] = torch.tensor([1.0, -2.0]), torch.tensor([0.5, 0])
    assert step(3.0, -0.5) == pytest.approx([1 - 0.1 * (1 + 0.05 + 0.01), -2 + 0.1 * (0.5 + 0.2 + 0.02)])
    second = step(0.0, 0.0)
    optimizer.restart()
    mean = [(0.894 + second[0]) / 2, (-1.928 + second[1]) / 2]
    assert optimizer.state[theta]["reference"].tolist() == pytest.approx(mean)

    loss = objective(0.5, 9.0, 0.0, 0.1)
    loss.ascend(0.1)
    assert loss.alpha == 0


def test_published_schedules(spec):
    deepauc, pas = (spec(HIV, name, shortened="").method for name in ("deepauc", "pas"))
    for stage, rates in (
        (deepauc.first, {1: 0.1, 98: 0.1, 99: 0.01, 197: 0.01, 198: 0.001, 300: 0.001}),
        (deepauc.second, {32: 0.01, 33: 0.001, 66: 1e-4, 100: 1e-4}),
        (pas.first, {50: 0.1, 51: 0.05, 400: 0.1 / 128}),
        (pas.second, {30: 0.005, 31: 5e-5}),
    ):
        assert {epoch: stage_rate(stage, epoch - 1) for epoch in rates} == pytest.approx(rates)


@pytest.mark.parametrize(("name", "count"), [("deepauc", 1_019_407), ("pas", 25_919_495)])
def test_published_parameter_counts(spec, name, count):
    sizes = Sizes(1, node_vocabulary=catalog.ATOM_VOCABULARY, edge_vocabulary=catalog.BOND_VOCABULARY)
    network = MoleculeNetwork(spec(HIV, name, "batchnorm", shortened=""), sizes, 0.5)
    assert sum(p.numel() for p in network.parameters()) == count + len(["a", "b", "β"])


def slow_gen(layer, x, v, sources, bonds, degrees):
    messages = (x[sources] + bonds).relu() + 1e-7
    return layer.linear(x[v] + ((layer.temperature * messages).softmax(0) * messages).sum(0))


def slow_mf(layer, x, v, sources, bonds, degrees):
    k = min(len(sources), 10)
    return layer.neighbours[k]((x[sources] + bonds).sum(0)) + layer.own[k](x[v])


def slow_gat(layer, x, v, sources, bonds, degrees):
    y, heads = layer.linear(x), []
    for head, part in enumerate((slice(0, 3), slice(3, 6))):
        a = layer.attention[:, head]
        logits = y[sources, part] @ a[0] + y[v, part] @ a[1] + bonds[:, part] @ a[2]
        heads.append(functional.leaky_relu(logits, 0.2).softmax(0) @ y[sources, part])
    return torch.cat(heads) + layer.bias


def slow_gcn(layer, x, v, sources, bonds, degrees):
    y, d = layer.linear(x), degrees.double() + 1
    messages = (y[sources] + bonds).relu() / (d[sources, None] * d[v]).sqrt()
    return messages.sum(0) + (y[v] + layer.root).relu() / d[v]


@pytest.mark.parametrize(
    ("name", "slow"), [("GEN", slow_gen), ("MF", slow_mf), ("GAT", slow_gat), ("GCN", slow_gcn)]
)
@pytest.mark.parametrize("backend", BACKENDS[:2])
def test_convolutions_equal_a_loop_over_nodes(name, slow, backend):
    layer = getattr(convolutions, name)(*((6, 2) if name == "GAT" else (6,))).double().eval()
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    star = np.array([[0] * 12 + [1], [*range(1, 13), 2]])  # node 13 is alone
    graph = convolutions.with_degree_groups(GraphBatch.of([14], np.hstack([star, star[::-1]])))
    source, target, layer.backend = graph.edges.source, graph.edges.target, backend
    x, bonds = (torch.randn(rows, 6, dtype=torch.float64, requires_grad=True) for rows in (14, 26))
    expected = [
        slow(layer, x, v, source[target == v], bonds[target == v], target.bincount(minlength=14))
        for v in range(14)
    ]
    results, direction = [], torch.randn(14, 6)
    for output in (layer(graph, x, bonds), torch.stack(expected)):
        inputs = [x, bonds, *layer.parameters()]
        results.append(
            [output, *torch.autograd.grad((output * direction).sum(), inputs, materialize_grads=True)]
        )
    torch.testing.assert_close(*results)


@needs_rdkit
def test_rebuilt_molecules_have_the_fingerprints_of_their_smiles(real_data):
    from rdkit import Chem
    from rdkit.Chem import MACCSkeys, rdFingerprintGenerator

    from supernorm.methods.molecules.fingerprints import bits, molecules

    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2)
    with gzip.open(real_data("ogbg_molbace") / "mapping/mol.csv.gz", "rt") as file:
        pairs = zip(csv.DictReader(file), molecules(load_dataset("ogbg-molbace")), strict=True)
        for row, rebuilt in itertools.islice(pairs, 100):
            parsed = Chem.MolFromSmiles(row["smiles"])
            assert bits(rebuilt).tolist() == [*morgan.GetFingerprint(parsed), *MACCSkeys.GenMACCSKeys(parsed)]


def test_without_class_weights_the_forest_is_scikit_learns(monkeypatch, two_threads):
    monkeypatch.setattr(forest, "POSITIVE_WEIGHT", 1)
    random, train = np.random.default_rng(0), np.arange(10, 90)
    x, labels = random.integers(2, size=(100, 30)), random.integers(2, size=80)
    theirs = RandomForestClassifier(7, criterion="entropy", min_samples_leaf=2, random_state=3)
    expected = theirs.fit(x[train], labels).predict_proba(x)[:, 1]
    np.testing.assert_allclose(forest.vote(x, train, labels, 7, 3), expected, atol=1e-6)


def test_positives_weigh_ten_times_and_are_not_drawn_more_often():
    labels = np.arange(200) % 10 == 0
    (found,) = set(forest.vote(np.zeros((200, 1)), np.arange(200), labels, 1, 0))  # one tree of one leaf
    drawn = 200 * found / (10 - 9 * found)  # from found = 10 k / (10 k + 200 − k)
    assert drawn == pytest.approx(round(drawn), abs=1e-3)
    assert 10 <= drawn <= 30


@needs_rdkit
def test_second_stage_starts_afresh_from_the_selected_weights(spec, trainer):
    settings = SMALL | {"trainer.epochs": 8, "trainer.first_selectable": 2, "method.second.lr": 1e-9}
    run = trainer(spec(HIV, "deepauc", "batchnorm", settings, shortened=""))
    history = run.state.history
    list(run.epochs(6))
    chosen, selected = history.best_epoch, run.state.best["head.weight"]
    assert chosen == 2 + np.argmax(history.curves["valid"][2:])
    assert run.network.objective.alpha > 0.1
    assert run.network.forest_share == 0.5
    list(run.epochs())
    torch.testing.assert_close(run.network.head.weight.data, selected)
    assert run.network.objective.alpha < 1e-6
    assert run.optimizer.state[run.network.head.weight]["step"] == 2
    assert history.best_epoch >= 6
    assert run.record_fields()["details"]["first_stage_valid"] == history.curves["valid"][chosen]
    mixed = run.network.scores(torch.zeros(1), torch.tensor([0.9]))
    assert mixed.item() == pytest.approx(0.7)


@needs_rdkit
def test_seeds_of_pas_share_one_first_stage_per_norm(spec, trainer, tmp_path):
    def losses(norm, seed):
        run = trainer(spec(HIV, "pas", norm, SMALL | {"trainer.epochs": 3}, shortened="", seed=seed))
        return len(list(run.epochs())), run.state.history.curves["batch_loss"]

    (trained, first), (reused, second) = losses("batchnorm", 0), losses("batchnorm", 1)
    assert (trained, reused) == (3, 1)
    assert first[:2] == second[:2]
    assert first[2] != second[2]
    (shared,) = tmp_path.glob("first-stage-*")
    shared.write_bytes(b"damaged")
    assert losses("batchnorm", 1) == (3, second)  # whichever seed trains it
    assert losses("supernorm", 1)[0] == 3


def test_missing_rdkit_names_the_extra(spec, trainer, monkeypatch):
    run = spec(HIV, "deepauc")
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"supernorm\[chem\]"):
        trainer(run)
