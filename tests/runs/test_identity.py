import pytest

from supernorm.runs import identity as module
from supernorm.runs.identity import identity
from supernorm.settings import RunSpec, TrainerSettings
from tests.specs import tiny


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"model": "gin"},
        {"norm": "batchnorm"},
        {"trainer__epochs": 5},
        {"dataset__limit": 30},
        {"dataset__content": "abc"},
        {"dataset__generated": False},
        {"factor__p": 0.02},
        {"norm__node_norm": True},
    ],
    ids=str,
)
def test_a_setting_that_changes_the_outcome_changes_the_identity(change):
    assert identity(tiny(**change)) != identity(tiny())


@pytest.mark.parametrize(
    ("base", "change"),
    [
        ({"norm": "batchnorm"}, {"factor__p": 0.02, "norm__node_norm": True}),
        ({}, {"model__heads": 2, "norm__groups": 9}),
        ({"dataset": "cora"}, {"trainer__batch_size": 3, "model__head_dropout": 0.1}),
        ({"model__layers": 0}, {"norm": "pairnorm"}),
        ({"dataset": "mutag"}, {"dataset": "tu-MUTAG"}),
        ({"model__dropout": 0}, {"model__dropout": 0.0}),
    ],
    ids=str,
)
def test_a_setting_that_the_run_does_not_read_leaves_it(base, change):
    assert identity(tiny(**base | change)) == identity(tiny(**base))


def test_the_protocol_version_is_part_of_it(monkeypatch):
    before = identity(tiny())
    monkeypatch.setattr(module, "PROTOCOL", module.PROTOCOL + 1)
    assert identity(tiny()) != before


def test_a_setting_added_at_its_default_leaves_it(monkeypatch):
    class Later(TrainerSettings):
        novelty: int = 3

    class LaterSpec(RunSpec):
        trainer: Later = Later()

    before, later = identity(tiny()), LaterSpec.model_validate(tiny().model_dump())
    monkeypatch.setattr(module, "RunSpec", LaterSpec)
    assert identity(later) == before
