"""A file is read by its format's convention, or the command asks. Each sample stands for a kind of export."""

import csv
import json
import shutil
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from rdkit import Chem

from supernorm.data import own
from supernorm.data.own import edge_lists
from supernorm.data.own.copies import copy_numbers
from supernorm.data.slicing import limited
from supernorm.data.splits import PARTS
from supernorm.errors import DataError
from supernorm.inference.saved import load_model
from supernorm.runs.store import Store
from supernorm.settings import OwnFiles
from supernorm.training import metrics
from supernorm.training.tasks.link import LinkTask
from tests.data.asking import answers_in, questions_of, readings_of
from tests.graphs import dgl, needs_dgl

SAMPLES = Path(__file__).parents[1] / "samples" / "inputs"
SHORT = "trainer.epochs=1", "model.width=4", "model.layers=1", "norm=none", "backend=torch"
GRAPH = {"format": "edges", "path": "edges60.csv"}


@pytest.fixture(autouse=True)
def _among_the_samples(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    own._read.cache_clear()
    own._described.clear()


def load(**settings):
    return own.load(OwnFiles(**settings))


def rows_of(path, delimiter=","):
    return list(csv.reader(Path(path).read_text("utf-8").splitlines(), delimiter=delimiter))[1:]


def write(path, header, rows):
    Path(path).write_text("\n".join([header, *rows]) + "\n", "utf-8")
    return path


def molecules(header, row):
    smiles = [each[0] for each in rows_of("train_test_only.csv")]
    lines = [row(at).replace("SMILES", each) for at, each in enumerate(smiles)]
    return {"format": "molecules", "path": write("m.csv", header, lines)}


def nodes(header, row, path="nodes.csv"):
    return write(path, header, map(row, range(60)))


def sizes(dataset):
    return [len(dataset.splits[part]) for part in PARTS]


def by_node(data, values):
    return values[np.argsort([int(name) for name in data.names.nodes])]


def named(data, part):
    return {frozenset(data.names.nodes[end] for end in pair) for pair in data.dataset.splits[part]}


@pytest.mark.parametrize(
    ("path", "label"),
    [
        ("label_named_index.csv", "solubility_index"),
        ("label_in_words.csv", "solubility"),
        ("label_beside_descriptor.csv", "logS"),
    ],
)
def test_several_candidates_for_the_label_are_asked_about(path, label):
    first, second, *both = readings_of(format="molecules", path=path)
    assert (first.names.labels, second.names.labels) == ([label], ["MolWt"])
    assert [each.names.labels for each in both] == ([] if label == "solubility" else [[label, "MolWt"]])


@pytest.mark.parametrize(
    ("header", "row", "labels"),
    [
        ("Drug_ID,Drug,Y", lambda at: f"{at * 7},SMILES,{at / 8}", ["Y"]),
        (",smiles,y,units", lambda at: f"{at},SMILES,{at / 8},nM", ["y"]),
        ("mol_index,smiles,retention_index", lambda at: f"{at},SMILES,{at / 8}", ["retention_index"]),
        ('"smiles" "y"', lambda at: f'"{at + 1}" "SMILES" {at / 8}', ["y"]),
        (
            "PUBCHEM_RESULT_TAG,PUBCHEM_SID,smiles,Potency",
            lambda at: f"{at},{at * 7},SMILES,{at / 8}",
            ["Potency"],
        ),
        ("smiles,y,Max Phase", lambda at: f"SMILES,{at / 8 if at else '???'},None", ["y"]),
        ("smiles,label,source", lambda at: f"SMILES,{at / 8},{'ab'[at % 2]}", ["label"]),
        (
            "a,b,mol_id,smiles",
            lambda at: f"{at % 2},{at // 2 % 2 if at % 5 else ''},T{at},SMILES",
            ["a", "b"],
        ),
    ],
)
def test_a_table_with_one_sensible_reading_asks_nothing(header, row, labels):
    assert load(**molecules(header, row), split="random").names.labels == labels


def test_all_questions_come_at_once_and_their_answers_paste(cli):
    def row(at):
        return f"SMILES,{'>' if at % 9 == 0 else '='},{'?' if at == 4 else at / 8},{at + 0.5}"

    command = "train", "dataset=molecules", "dataset.path=m.csv", *SHORT
    molecules('smiles,relation,"y [pEC50/pKi], ""µM""",MolWt', row)
    code, said = cli(*command)
    questions = answers_in(said)
    assert (code, len(questions)) == (2, 3)
    assert "warning" not in said
    code, said = cli(*command, *(argument for answers in questions for argument in answers[0]))
    assert code == 0, said
    assert "on 'y [pEC50/pKi], \"µM\"'" in said
    assert "8 of 60 graphs have no label" in said


def test_censored_rows_are_left_out_or_learned_as_asked():
    rows = rows_of("relation_column.csv")
    values = np.array([float(row[2]) for row in rows], np.float32)
    write("inline.csv", "smiles,y", [f"{smiles},{sign.strip('=')}{value}" for smiles, sign, value in rows])
    for path in ("relation_column.csv", "inline.csv"):
        dropped, exact = (
            each.dataset.labels[:, 0] for each in readings_of(format="molecules", path=path, split="random")
        )
        np.testing.assert_equal(dropped, np.where([row[1] == "=" for row in rows], values, np.nan))
        np.testing.assert_equal(exact, values)


def test_minus_one_is_asked_about_where_the_format_has_no_convention():
    for settings in (
        {"format": "molecules", "path": "graphs_minus_one.csv", "split": "random"},
        GRAPH | {"labels": "labels_signs.csv"},
    ):
        hidden, kept, regression = readings_of(**settings)
        assert (hidden.dataset.metric, sum(sizes(hidden.dataset)) < 60) == ("rocauc", True)
        assert (kept.names.classes, sum(sizes(kept.dataset))) == (["-1", "0", "1"], 60)
        assert regression.dataset.labels.min() == -1
        assert load(**settings, missing=[-1]).content == hidden.content


def test_a_number_far_below_the_others_may_be_a_gap():
    hidden, kept = readings_of(**molecules("smiles,y", lambda at: f"SMILES,{at / 8 - 3 if at % 9 else -999}"))
    assert (np.isnan(hidden.dataset.labels).sum(), (kept.dataset.labels == -999).sum()) == (7, 7)
    files = molecules("smiles,y", lambda at: f"SMILES,{['?', -999][at] if at < 2 else at / 8}")
    assert [np.isnan(each.dataset.labels).sum() for each in readings_of(**files)] == [2, 1]


def test_unknown_and_na_are_gaps_or_classes_as_asked():
    hidden, kept = readings_of(**GRAPH, labels="labels_unknown.csv")
    assert (sum(sizes(hidden.dataset)), hidden.names.classes) == (16, ["1", "2"])
    assert (sum(sizes(kept.dataset)), kept.names.classes) == (60, ["1", "2", "unknown"])
    hidden, kept = readings_of(**GRAPH, labels="labels_regions.csv")
    assert (sum(sizes(hidden.dataset)), hidden.names.classes) == (40, ["AS", "EU"])
    assert (sum(sizes(kept.dataset)), kept.names.classes) == (60, ["AS", "EU", "NA"])
    numbers = nodes("node,label", lambda node: f"{node},{node % 3 if node % 10 else 'NA'}")
    for missing in (None, []):
        assert sum(sizes(load(**GRAPH, labels=numbers, missing=missing).dataset)) == 54


def test_a_class_is_the_same_however_its_accent_is_encoded():
    words = "caf\xe9", "cafe\u0301", "bar"
    labels = nodes("node,label", lambda node: f"{node},{words[node % 3]}")
    assert load(**GRAPH, labels=labels).names.classes == ["bar", "café"]


def test_a_label_that_cannot_be_scored_is_said_to_be_left_out(messages):
    load(format="molecules", path="multitask_rare.csv")
    assert "for 'rare', so its score covers 1 of 2 labels" in messages()
    files = molecules(
        "smiles,a,b,split", lambda at: f"SMILES,{at / 8},{at / 4 if at % 3 < 2 else ''},{PARTS[at % 3]}"
    )
    dataset = load(**files, label_columns="all").dataset
    assert "test split of 20 graphs has no values for 'b', so its score covers 1 of 2" in messages()
    test = dataset.labels[dataset.splits["test"]]
    assert metrics.score("mae", np.zeros(test.shape), test) == pytest.approx(test[:, 0].mean())


def test_valid_utf8_is_never_taken_for_another_encoding(messages):
    values = [float(row[1].replace("−", "-")) for row in rows_of("unicode_minus.csv")]
    assert load(format="molecules", path="unicode_minus.csv").dataset.labels[:, 0] == pytest.approx(values)
    names = {name for row in rows_of("utf8_greek.csv") for name in row}
    assert set(edge_lists.edge_table(OwnFiles(path="utf8_greek.csv"))[0]) == names >= {"NFκB"}
    assert "not UTF-8" not in messages()


@pytest.mark.parametrize("skip_invalid", [False, True])
def test_reactions_are_named_as_such(skip_invalid):
    with pytest.raises(DataError, match="These are reactions"):
        load(format="molecules", path="reactions.csv", skip_invalid=skip_invalid)


@pytest.mark.parametrize(
    ("column", "train", "test"),
    [
        ("split", "train", "test"),
        ("Set", "Training", "TEST"),
        ("is_train", 1, 0),
        ("train", True, False),
        ("split", "train", "valid"),
        ("train_mask,val_mask", "1,0", "0,1"),
        ("is_train,is_valid,is_test", "1,0,0", "0,0,1"),
        ("train_mask,test_mask", "1,0", "0,1"),
    ],
)
def test_the_validation_part_comes_out_of_the_users_training_part(column, train, test):
    rows = rows_of("train_test_only.csv")
    lines = [f"{smiles},{y},{train if part == 'train' else test}" for smiles, y, part in rows]
    files = OwnFiles(format="molecules", path=write("m.csv", f"smiles,y,{column}", lines))
    dataset = own.load(files).dataset
    assert dataset.splits["test"].tolist() == [at for at, row in enumerate(rows) if row[2] == "test"]
    assert (sizes(dataset), own.split_basis(files).is_given) == ([43, 5, 12], True)
    assert own.load(files).names.labels == ["y"]


@pytest.mark.parametrize("names", ["one,two", "random,scaffold"])
def test_several_columns_of_splits_are_asked_about(names):
    files = molecules(
        f"smiles,y,{names}", lambda at: f"SMILES,{at / 8},{PARTS[at % 3] if at else 'NA'},{PARTS[at // 20]}"
    )
    tests = [each.dataset.splits["test"].tolist() for each in readings_of(**files)]
    assert tests == [list(range(2, 60, 3)), list(range(40, 60))]


def test_lists_of_row_numbers_are_a_split():
    graph = {"edges": np.array(rows_of("edges60.csv"), int), "node_labels": np.arange(60) % 3}
    parts = np.split(np.arange(60), [20, 30])
    for names in (("idx_train", "idx_val", "idx_test"), ("train_idx", "valid_idx", "test_idx")):
        np.savez(names[0], **graph, **dict(zip(names, parts, strict=True)))
        splits = load(format="npz", path=f"{names[0]}.npz").dataset.splits
        np.testing.assert_equal([splits[part] for part in PARTS], parts)
    np.savez("wrong", **graph, train_idx=parts[0], test_idx=parts[2] + 1)
    with pytest.raises(DataError, match="test_idx must list numbers from 0 to 59"):
        load(format="npz", path="wrong.npz")


@needs_dgl
def test_a_dgl_files_dictionary_may_hold_the_split_of_its_nodes():
    graph = dgl.graph(tuple(np.array(rows_of("edges60.csv"), int).T))
    graph.ndata["label"] = torch.arange(60) % 3
    dgl.save_graphs(
        "g", [graph], {"train_mask": (torch.arange(60) < 45).long(), "test_idx": torch.arange(45, 60)}
    )
    assert load(format="dgl", path="g").dataset.splits["test"].tolist() == list(range(45, 60))


@pytest.mark.parametrize("split", ["random", "scaffold"])
def test_copies_of_a_molecule_stay_in_one_part(split):
    files = OwnFiles(format="molecules", path="repeated_molecules.csv", split=split)
    dataset, basis = own.load(files).dataset, own.split_basis(files)
    spellings = np.array([Chem.CanonSmiles(row[0]) for row in rows_of(files.path)])
    assert sum(len(set(spellings[rows])) for rows in dataset.splits.values()) == len(set(spellings)) < 120
    assert not basis.is_given
    pairs = np.stack([dataset.source, dataset.target], 1)
    for copies in (basis.copies, copy_numbers(np.diff(dataset.node_offsets), pairs, dataset.node_features)):
        np.testing.assert_equal(copies[:, None] == copies, spellings[:, None] == spellings)


@pytest.mark.parametrize("form", ["folder", pytest.param("dgl", marks=needs_dgl)])
def test_copies_stay_in_one_part_without_their_smiles(form):
    smiles = [row[0] for row in rows_of("repeated_molecules.csv")]
    read = [Chem.MolFromSmiles(each) for each in smiles]
    atoms = [np.array([atom.GetAtomicNum() for atom in each.GetAtoms()]) for each in read]
    bonds = [np.argwhere(Chem.GetAdjacencyMatrix(each)) for each in read]
    labels, counts = np.arange(len(read)) / 8, [len(each) for each in atoms]
    if form == "dgl":
        graphs = [
            dgl.graph(tuple(pairs.T), num_nodes=count) for pairs, count in zip(bonds, counts, strict=True)
        ]
        for graph, numbers in zip(graphs, atoms, strict=True):
            graph.ndata["h"] = torch.eye(60)[numbers]
        dgl.save_graphs("g", graphs, {"labels": torch.tensor(labels)})
    else:
        Path("g").mkdir()
        pairs = [each + 1 + sum(counts[:at]) for at, each in enumerate(bonds)]
        np.savetxt("g/M_A.txt", np.vstack(pairs), "%d", ", ")
        np.savetxt("g/M_graph_indicator.txt", np.repeat(np.arange(len(read)) + 1, counts), "%d")
        np.savetxt("g/M_node_labels.txt", np.concatenate(atoms), "%d")
        np.savetxt("g/M_graph_attributes.txt", labels)
    splits, spellings = (
        load(format=form, path="g").dataset.splits,
        np.array(list(map(Chem.CanonSmiles, smiles))),
    )
    assert sum(len(set(spellings[rows])) for rows in splits.values()) == len(set(spellings))


def test_a_column_that_restates_the_label_is_no_feature():
    def width(labels, header, row):
        features = nodes(header, lambda node: f"{node},{node * 7 % 11},{row(node)}")
        return load(**GRAPH, labels=labels, features=features).dataset.node_features.shape[1]

    classes = nodes("node,label", lambda node: f"{node},{'abc'[node % 3]}", "classes.csv")
    prices = nodes("node,price", lambda node: f"{node},{node / 8}", "prices.csv")
    assert width(classes, "node,a,label_a,classId", lambda node: f"{int(node % 3 == 0)},{node % 3}") == 1
    assert width(classes, "", lambda node: node % 3) == 1
    assert width(prices, "node,a,Price (USD),log_price", lambda node: f"{node / 8},{np.log1p(node / 8)}") == 1
    assert width(prices, "node,a,row_index,rowid", lambda node: f"{node * 7 % 60},{node + 1}") == 1
    assert width(prices, "node,a,price_band,group", lambda node: f"{node % 4},{node % 5}") == 3


@pytest.mark.parametrize(
    ("label", "column", "is_kept"),
    [
        (lambda node: node / 8, lambda node: node / 8, False),
        (lambda node: node / 8 if node % 4 else "", lambda node: -np.log1p(node), False),
        (lambda node: "abc"[node % 3], lambda node: (7, 2, 5)[node % 3], False),
        (lambda node: node / 8, lambda node: node + 3 * (node % 2), True),
        (lambda node: "abc"[node % 3], lambda node: (7, 2, 7)[node % 3], True),
        (lambda node: int(node < 5), lambda node: int(node < 5), True),
    ],
    ids=["copy", "falling", "codes", "correlated", "one of three classes", "too few to tell"],
)
def test_under_any_name_a_column_that_restates_the_label_is_no_feature(label, column, is_kept, caplog):
    labels = nodes("node,price", lambda node: f"{node},{label(node)}", "labels.csv")
    features = nodes("node,a,cost", lambda row: f"{59 - row},{(59 - row) * 7 % 11},{column(59 - row)}")
    data = load(**GRAPH, labels=labels, features=features)
    expected = [[node * 7 % 11, column(node)][: 1 + is_kept] for node in range(60)]
    assert by_node(data, data.dataset.node_features).tolist() == expected
    assert ("'cost' only restates the label" in caplog.text) != is_kept


def test_whole_numbers_under_y_are_classes_only_if_they_count_up():
    assert load(**molecules("smiles,y", lambda at: f"SMILES,{1 + at % 4}")).dataset.metric == "accuracy"
    readings = readings_of(**molecules("smiles,y", lambda at: f"SMILES,{3 * (at % 4)}"))
    assert [reading.dataset.metric for reading in readings] == ["rmse", "accuracy"]


@pytest.mark.parametrize("name", ["Label", "labels", "class", "label_encoded", "Unnamed: 0", "", "index"])
def test_neither_the_label_nor_a_row_index_is_a_feature(name):
    labels = dict(rows_of("labels_plain.csv"))
    rows = [row[:3] for row in rows_of("features_with_label.csv")]
    is_label = "la" in name.lower()
    lines = [f"{labels[row[0]] if is_label else 59 - int(row[0])},{','.join(row)}" for row in rows]
    if name == "index":
        lines.reverse()
    for path in (
        "features_with_label.csv",
        "features_with_index.csv",
        write("f.csv", f"{name},node,a,b", lines),
    ):
        data = load(**GRAPH, labels="labels_plain.csv", features=path)
        np.testing.assert_equal(by_node(data, data.dataset.node_features), np.float32(rows)[:, 1:])


def test_the_last_column_of_a_linqs_table_is_offered_first():
    settings = {"format": "edges", "path": "linqs.cites", "labels": "linqs.content"}
    for more in ({}, {"features": "linqs.content"}):
        ((first, *_),) = questions_of(**settings | more)
        dataset, names, _ = load(**settings | more | first)
        assert names.classes == ["Topic_A", "Topic_B", "Topic_C"]
    assert dataset.node_features.shape == (60, 6)


def test_lists_of_feature_indices_are_read_from_tables_and_json(cli):
    lists = {int(row[0]): list(map(int, row[1].split(","))) for row in rows_of("index_lists.txt", "\t")}
    expected = [[at in lists[node] for at in range(20)] for node in range(60)]
    Path("f.json").write_text(json.dumps(lists))
    write("long.csv", "node_id,feature_id,value", [f"{node},{at},1" for node in lists for at in lists[node]])
    nodes("node,words", lambda node: f'{node},"{lists[node]}"')
    for path in ("index_lists.txt", "f.json", "long.csv", "nodes.csv"):
        data = load(**GRAPH, features=path, labels=path if path.endswith("txt") else "labels_plain.csv")
        assert by_node(data, data.dataset.node_features).toarray().tolist() == expected
        assert len(data.names.classes) == 3
    command = "train", "dataset=edges", "dataset.path=edges60.csv", "dataset.features=f.json", *SHORT
    assert cli(*command, "--save", "m")[0] == cli(*command, "dataset.labels=labels_plain.csv")[0] == 0
    alike = nodes("node,words", lambda node: f'{node},"{node % 7},{7 + node % 3},10"')
    values, indices = readings_of(**GRAPH, features=alike)
    assert (values.dataset.node_features.shape, indices.dataset.node_features.shape) == ((60, 3), (60, 11))


def test_the_column_that_names_the_nodes_is_found_or_asked_about():
    path = "nodes_in_last_column.csv"
    data = load(**GRAPH, labels=path, features=path, label_columns="mature")
    rows = sorted(rows_of(path), key=lambda row: int(row[-1]))
    assert by_node(data, data.dataset.labels)[:, 0].tolist() == [row[2] == "True" for row in rows]
    assert by_node(data, data.dataset.node_features).tolist() == [[int(row[1]), int(row[3])] for row in rows]
    both = nodes("id,label,new_id", lambda node: f"{node},{node // 20},{59 - node}")
    assert [by_node(each, each.dataset.labels)[0] for each in readings_of(**GRAPH, labels=both)] == [0, 2]


def test_predict_and_factors_print_flags_to_paste(cli):
    model = SAMPLES.parent / "model-3-node.safetensors"
    names = load_model(model).names.nodes[:2]
    write("n.csv", "id,new_id", [",".join(names), ",".join(reversed(names))])
    ((_, second),) = answers_in(cli("predict", model, "n.csv")[1])
    assert cli("predict", model, "n.csv", *second)[1].splitlines()[1].startswith(f"{names[1]},")
    write("e.csv", "source,target,binds", ["a,b,1", "b,c,0"])
    ((labelled, every),) = answers_in(cli("factors", "e.csv")[1])
    assert (labelled, every) == (["--edge-label", "binds"], ["--edge-label", "none"])
    assert cli("factors", "e.csv", *labelled)[1].split()[2] != cli("factors", "e.csv", *every)[1].split()[2]


def test_an_edge_lists_split_is_the_split():
    rows, data = rows_of("edges_with_split.csv"), load(format="edges", path="edges_with_split.csv")
    assert sizes(data.dataset) == [360, 120, 120]
    for part in PARTS:
        assert named(data, part) == {frozenset(row[:2]) for row in rows if row[2] == part}
    lines = [",".join(row).replace("valid", "train") for row in rows] + [f"{v},{u},train" for u, v, _ in rows]
    mirrored = load(format="edges", path=write("e.csv", "u,v,split", lines))
    assert (sizes(mirrored.dataset), named(mirrored, "test")) == ([432, 48, 120], named(data, "test"))


def test_networkx_writes_the_split_and_the_label_as_attributes():
    graph = nx.Graph()
    for at, (u, v, label) in enumerate(rows_of("pairs_labelled.csv")):
        graph.add_edge(u, v, split=PARTS[at % 3], label=np.int64(label))
    expected = {
        frozenset(ends) for *ends, each in graph.edges(data=True) if each == {"split": "test", "label": 1}
    }
    for writer in (nx.write_edgelist, nx.write_graphml):
        writer(graph, writer.__name__)
        assert named(load(format="edges", path=writer.__name__), "test") == expected


@pytest.mark.parametrize(
    ("header", "row", "is_asked"),
    [
        ("u,v,weight", "{u},{v},0.5", False),
        ("index,a,b", "{at},{u},{v}", False),
        ("source,target,key", "{u},{v},{bit}", False),
        ('"V1" "V2"', '"{at}" {u} {v}', False),
        ("from\tto", "{at}\t{u}\t{v}", False),
        ("", "{at},{u},{v}", True),
        ("V1 V2", "{at} {u} {v}", True),
        ("Drug1_ID,Drug1,Drug2_ID,Drug2", "{u},C{u},{v},C{v}", True),
    ],
)
def test_neither_a_row_index_nor_a_property_is_an_end(header, row, is_asked):
    pairs = rows_of("edges60.csv")
    lines = [row.format(at=at, u=u, v=v, bit=at % 2) for at, (u, v) in enumerate(pairs, 1)]
    settings = {"format": "edges", "path": write("e", header, lines)}
    if is_asked:
        settings |= questions_of(**settings)[0][0]
    assert load(**settings).content == load(**GRAPH).content


def test_pairs_with_the_label_0_are_no_edges_and_may_be_the_users_negatives():
    rows = rows_of("pairs_labelled.csv")
    edges = {frozenset(row[:2]) for row in rows if row[2] == "1"}
    data = load(format="edges", path="pairs_labelled.csv")
    assert set().union(*(named(data, part) for part in PARTS)) == edges
    assert len(edge_lists.edge_table(OwnFiles(path="pairs_labelled.csv"))[1]) == 600
    other = write("e.csv", "source,target,binds", map(",".join, rows))
    assert [
        sum(sizes(each.dataset)) for each in readings_of(format="edges", path=other, metric="hits@5")
    ] == [600, 1200]
    signed = write(
        "s.csv", "u,v,label", [f"{u},{v},{'positive' if y == '1' else 'negative'}" for u, v, y in rows]
    )
    assert readings_of(format="edges", path=signed, metric="hits@5")[0].content == (
        load(format="edges", path="pairs_labelled.csv", metric="hits@5").content
    )
    lines = [f"{','.join(row)},{PARTS[at % 3]}" for at, row in enumerate(rows)]
    data = load(format="edges", path=write("e.csv", "source,target,label,split", lines))
    assert named(data, "test_negative") == {frozenset(row[:2]) for row in rows[2::3] if row[2] == "0"}


@needs_dgl
def test_a_dgl_files_edge_masks_and_labels_count():
    table = np.array(rows_of("pairs_labelled.csv"), int)
    graph, part = dgl.graph((table[:, 0], table[:, 1])), torch.arange(1200) % 3
    graph.edata.update(label=torch.tensor(table[:, 2]), train_mask=part < 2, test_mask=part == 2)
    dgl.save_graphs("g", [graph])
    dataset, test = load(format="dgl", path="g").dataset, table[2::3]
    assert sum(sizes(dataset)) == 600
    assert dataset.splits["test"].tolist() == sorted(np.sort(test[test[:, 2] == 1, :2]).tolist())


def assert_negatives_join_the_sides(data, is_user):
    users = np.array([is_user(name) for name in data.names.nodes])
    for part in ("valid_negative", "test_negative"):
        assert (users[data.dataset.splits[part]].sum(1) == 1).all()
    small = limited(data.dataset, 70)
    assert (small.sides[small.splits["test_negative"]].sum(1) == 1).all()


def test_two_kinds_of_ids_that_overlap_are_asked_about(cli, monkeypatch):
    two, one = readings_of(format="edges", path="users_and_items.csv")
    assert (two.dataset.num_nodes, one.dataset.num_nodes, one.dataset.sides) == (100, 60, None)
    assert_negatives_join_the_sides(two, lambda name: name.startswith("left:"))
    assert answers_in(cli("factors", "users_and_items.csv")[1])[0][0] == ["--bipartite", "true"]
    drawn, draw = [], LinkTask._drawn
    monkeypatch.setattr(LinkTask, "_drawn", lambda *given: drawn.append(draw(*given)) or drawn[-1])
    assert (
        cli("train", "dataset=edges", "dataset.path=users_and_items.csv", "dataset.bipartite=true", *SHORT)[0]
        == 0
    )
    assert (np.char.startswith(two.names.nodes, "left:")[np.vstack(drawn)].sum(1) == 1).all()


@pytest.mark.parametrize("header", ["u,v", "from_user,to_user", "GeneA,GeneB", "citing,cited", "head,tail"])
def test_two_names_for_one_kind_of_node_ask_nothing(header):
    path = write("e.csv", header, map(",".join, rows_of("users_and_items.csv")))
    assert load(format="edges", path=path).dataset.num_nodes == 60


@pytest.mark.parametrize("form", ["columns", "prefixes", "words", "bipartite", "type"])
def test_a_graph_that_is_plainly_bipartite_gets_negatives_across(form):
    pairs = [(int(user), 100 + int(film)) for user, film in rows_of("users_and_items.csv")]
    if form == "columns":
        write("e", "userId,movieId", [f"{user},{film}" for user, film in pairs])
    elif form == "prefixes":
        write("e", "source,target", [f"u{u},m{m}" if m % 2 else f"m{m},u{u}" for u, m in pairs])
    elif form == "words":
        write(
            "e",
            "source,target",
            [f"u_{'um'[u % 2]}{u},m_m{m}" if m % 2 else f"m_m{m},u_{'um'[u % 2]}{u}" for u, m in pairs],
        )
    else:
        graph = nx.Graph(pairs)
        nx.set_node_attributes(graph, {node: node // 100 for node in graph}, form)
        nx.write_graphml(graph, "e")
        assert load(format="edges", path="e", bipartite=True).dataset.num_nodes == 100
    assert_negatives_join_the_sides(
        load(format="edges", path="e"), lambda name: int(name.lstrip("um_")) < 100
    )


def test_a_node_of_only_unlinked_pairs_has_a_side():
    lines = [f"{user},{100 + int(film)},1" for user, film in rows_of("users_and_items.csv")]
    assert load(format="edges", path=write("e", "a,b,label", [*lines, "0,999,0"])).dataset.sides.min() == 0


@pytest.mark.parametrize(
    ("header", "separator"),
    [("# userId,movieId", ","), ("# user_id item_id", " "), ("Ratings\n#user\tfilm", "\t")],
)
def test_a_header_in_a_comment_tells_of_two_kinds_of_ids(header, separator):
    path = write("e", header, map(separator.join, rows_of("users_and_items.csv")))
    assert [each.dataset.num_nodes for each in readings_of(format="edges", path=path)] == [100, 60]


def test_a_header_behind_a_hash_names_the_columns():
    (answers,) = questions_of(format="edges", path="header_with_hash.txt")
    assert answers == [
        {"ends": [f"{kind} Interactor {end}" for end in "AB"]} for kind in ("Entrez Gene", "Official Symbol")
    ]
    assert "GEN40" in load(format="edges", path="header_with_hash.txt", **answers[1]).names.nodes


def test_rows_that_are_dropped_as_comments_are_counted(messages):
    Path("e").write_text("1 2\n#2 3\n# 3 4\n4 1\n")
    assert len(edge_lists.edge_table(OwnFiles(path="e"))[1]) == 2
    assert "2 lines taken for comments: 2, 3" in messages()


def test_moleculeace_trains_on_its_authors_test_set_by_following_the_messages(cli, real_data):
    path = real_data("moleculeace") / "CHEMBL2835_Ki.csv"
    command = "train", "dataset=molecules", f"dataset.path={path}", *SHORT
    ((first, *_),) = answers_in(cli(*command)[1])
    assert (first, cli(*command, *first)[0]) == (["dataset.label_columns=y"], 0)
    dataset, content = load(format="molecules", path=str(path), label_columns="y")[::2]
    assert dataset.splits["test"].tolist() == [at for at, row in enumerate(rows_of(path)) if row[4] == "test"]
    assert [run.config["dataset"]["content"] for run in Store("results/local").runs] == [content]
