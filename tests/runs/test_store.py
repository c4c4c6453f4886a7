import json
import shutil
from datetime import datetime, timezone

import numpy as np
import pytest

from supernorm.errors import StorageError
from supernorm.runs.identity import identity
from supernorm.runs.store import Store
from tests.specs import record_of, tiny

RUN = identity(tiny())


def on_day(day, **fields):
    return record_of(tiny(), written_at=datetime(2026, 1, day, tzinfo=timezone.utc), **fields)


def test_folders_merge_by_copying_and_the_earliest_sufficient_record_counts(tmp_path):
    ours, theirs = Store(tmp_path / "ours"), Store(tmp_path / "theirs")
    ours.runs.add(on_day(4, test=0.4, kept=["curves"]), "run")
    ours.runs.add(on_day(1, status="failed"), "run")
    theirs.runs.add(on_day(2, test=0.2), "run")
    path = theirs.runs.add(on_day(3, test=0.3, kept=["curves"]), "run")
    shutil.copy(path, path.with_name("the same file (1).json"))
    shutil.copytree(theirs.root, ours.root, dirs_exist_ok=True)

    merged = Store(ours.root)
    assert len(list(merged.runs)) == 4
    assert merged.result(RUN).test == 0.2
    assert merged.result(RUN, ["curves"]).test == 0.3
    assert merged.result(RUN, ["embeddings"]) is None


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:90], "is damaged"),
        (lambda text: "", "is damaged"),
        (lambda text: "[]", "is damaged"),
        (lambda text: text.replace('"finished"', '"fine"'), "bad field status"),
        (lambda text: json.dumps({**json.loads(text), "config": {}}), "bad field config"),
        (lambda text: text.replace('"format": 1', '"format": 99'), "newer supernorm"),
    ],
)
def test_an_unreadable_record_is_reported_and_left_alone(tmp_path, damage, message, messages):
    store = Store(tmp_path)
    store.runs.add(record_of(tiny(seed=1)), "good")
    path = store.runs.add(on_day(1), "bad")
    path.write_text(damaged := damage(path.read_text()))
    assert [record.config["seed"] for record in Store(tmp_path).runs] == [1]
    assert message in (said := messages())
    assert path.name in said
    assert path.read_text() == damaged


def test_records_are_strict_json_even_with_nan(tmp_path):
    path = Store(tmp_path).runs.add(on_day(1, test_loss=float("inf"), curves={"test": [float("nan")]}), "run")
    assert json.loads(path.read_text(), parse_constant=pytest.fail)["curves"] == {"test": [None]}


def test_a_claim_excludes_others_until_it_ends(tmp_path):
    first, second = Store(tmp_path), Store(tmp_path)
    with first.claim(RUN) as held, second.claim(RUN) as also_held:
        assert (held, also_held, second.is_running(RUN)) == (True, False, True)
    assert not second.is_running(RUN)


def test_embeddings_survive_large_values_and_a_lost_file_repeats_the_run(tmp_path):
    store, rows = Store(tmp_path), np.float32([[1e20, -3e19], [0, 5e18]])
    record = on_day(1, kept=["embeddings"], embeddings=store.add_embeddings(RUN, rows, np.arange(2)))
    store.runs.add(record, "run")
    assert store.embeddings(record)[0] == pytest.approx(rows, rel=1e-3)
    (path,) = (tmp_path / "embeddings").iterdir()
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(StorageError, match="Delete the file"):
        store.embeddings(record)
    path.unlink()
    assert store.result(RUN, ["embeddings"]) is None
