"""What earlier versions stored must still open, and still count. Never regenerate these samples."""

import json
import shutil
from pathlib import Path

import pytest

from supernorm.runs.execution import execute
from supernorm.runs.identity import digest, identity
from supernorm.runs.store import Store
from supernorm.settings import RunOptions, RunSpec
from tests.specs import CPU

SAMPLE = Path(__file__).parent / "samples" / "results-v1"


def test_records_open_whole_and_keep_their_identity():
    store = Store(SAMPLE)
    (run,), (measurement,) = store.runs, store.measurements
    for record, folder in ((run, "runs"), (measurement, "measurements")):
        stored = json.loads(next((SAMPLE / folder).iterdir()).read_text())
        assert stored.items() <= record.model_dump(mode="json").items()
    assert identity(RunSpec.model_validate(run.config)) == run.identity
    assert digest([measurement.kind, measurement.subject]) == measurement.identity
    assert [array.shape for array in store.embeddings(run)] == [(120, 4), (120,)]


def test_a_checkpoint_resumes_to_the_stored_outcome(tmp_path, messages):
    (expected,) = Store(SAMPLE).runs
    shutil.copytree(SAMPLE / "checkpoints", tmp_path / "checkpoints")
    found = execute(RunSpec.model_validate(expected.config), RunOptions(), Store(tmp_path), CPU)
    assert "resumes at epoch 2" in messages()
    assert found.curves["valid_loss"] == pytest.approx(expected.curves["valid_loss"], rel=1e-3)
