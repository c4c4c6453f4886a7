import dataclasses
import weakref

import numpy as np
import pytest
import torch

from supernorm.data import load_dataset
from supernorm.errors import DataError
from supernorm.settings.registry import CONVOLUTIONS, NORMS
from supernorm.training.inspection import class_distances
from supernorm.training.loop import Trainer
from supernorm.training.tasks import GraphTask
from supernorm.training.tasks.task import Score
from tests.graphs import BACKENDS
from tests.specs import CPU, NO_DROPOUT, tiny, trainer_for

TASKS = ["ogbg-moltoxcast", "imdb-binary", "cora", "ogbn-proteins", "ogbl-collab", "ogbl-ddi"]


def scripted(valid, losses=None, **settings):
    """A trainer whose validation scores are given."""
    trainer, scores = trainer_for(tiny(trainer__epochs=len(valid), **settings)), iter(valid)
    losses = iter(losses or [1.0] * len(valid))
    trainer.task.evaluate = lambda *_: [Score(next(scores), next(losses))]
    list(trainer.epochs())
    return trainer


def test_a_steps_loss_is_released_before_the_next_forward_pass():
    """Its graph holds arrays of the fused kernels, which `backward` does not free."""
    trainer, losses, alive = trainer_for(tiny(dataset="zinc", trainer__batch_size=4)), [], []
    loss_of = trainer.task.loss

    def watched(*arguments):
        alive.append(sum(each() is not None for each in losses))
        losses.append(weakref.ref(loss := loss_of(*arguments)))
        return loss

    trainer.task.loss = watched
    trainer.train_epoch(0, 1e-3, batches=3)
    assert alive == [0, 0, 0]


@pytest.mark.parametrize(
    ("settings", "valid", "best"),
    [
        ({"dataset": "cora"}, [0.1, 0.7, 0.7, 0.2], 1),
        ({"dataset": "zinc"}, [0.5, 0.7, 0.2, 0.2], 2),
        ({"dataset": "cora", "trainer__first_selectable": 2}, [0.9, 0.8, 0.3, 0.4], 3),
        ({"dataset": "cora", "trainer__first_selectable": 3}, [0.1, 0.8, np.nan, 0.9], 1),
    ],
    ids=["earliest tie", "lowest error", "first selectable", "diverged before it"],
)
def test_selection(settings, valid, best):
    trainer = scripted(valid, **settings)
    assert trainer.state.history.best_epoch == best
    assert trainer.diverged == np.isnan(valid).any()


@pytest.mark.parametrize(
    ("schedule", "top", "best"), [("cosine", 1.0, 2), ("cosine", 0.9, 0), ("plateau", 1.0, 0)]
)
def test_among_perfect_scores_the_loss_chooses_the_epoch(schedule, top, best):
    trainer = scripted([top, 0.8, top, top], [0.7, 0.1, 0.2, 0.3], dataset="cora", trainer__schedule=schedule)
    assert trainer.state.history.best_epoch == best


@pytest.mark.parametrize("dataset", TASKS)
def test_the_test_score_is_the_selected_epochs_and_curves_change_nothing(dataset):
    plain, watched = trainer_for(tiny(dataset)), trainer_for(tiny(dataset), splits=("valid", "train", "test"))
    list(plain.epochs()), list(watched.epochs())
    history = watched.state.history
    assert plain.state.history.curves.items() <= history.curves.items()
    assert plain.test_best().metric == history.curves["test"][history.best_epoch]


@pytest.mark.parametrize(("stays_on", "share_dropped"), [(False, 0), (True, 0.4)])
def test_dropout_on_ones_can_stay_on_in_evaluation_and_repeats_itself(stays_on, share_dropped):
    spec = tiny("imdb-binary", model__input_dropout=0.4, model__drop_ones_in_evaluation=stays_on)
    plain, watched = trainer_for(spec), trainer_for(spec, splits=("train", "test", "valid"))
    list(plain.epochs()), list(watched.epochs())
    history, inputs = watched.state.history, []
    plain.network.blocks.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[1]))
    assert plain.state.history.curves.items() <= history.curves.items()
    assert plain.test_best().loss == history.curves["test_loss"][history.best_epoch]
    assert float((torch.cat(inputs) == 0).float().mean()) == pytest.approx(share_dropped, abs=0.05)
    test_rows = inputs[0][:8]
    inputs.clear()
    plain.evaluate(["valid"], history.best_epoch)
    assert torch.equal(inputs[0][:8], test_rows) != stays_on


@pytest.mark.parametrize("dataset", ["imdb-binary", "cora", "ogbl-collab"])
@pytest.mark.parametrize("model", CONVOLUTIONS)
@pytest.mark.parametrize("backend", BACKENDS[1:])
def test_the_backends_train_alike(dataset, model, backend):
    spec = tiny(dataset, model, trainer__epochs=1, trainer__lr=1e-6, norm__calibration_std=0.1, **NO_DROPOUT)
    (found,), (plain,) = (trainer_for(spec, backend=each).epochs() for each in (backend, "torch"))
    assert found["batch_loss"] == pytest.approx(plain["batch_loss"], rel=1e-3)
    assert found["valid_loss"] == pytest.approx(plain["valid_loss"], rel=1e-3)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "spec",
    [
        *(tiny("ogbg-molhiv", norm=norm, model__edge_features=True) for norm in NORMS),
        *(tiny("imdb-binary", model) for model in CONVOLUTIONS),
        *map(tiny, TASKS),
    ],
    ids=lambda spec: f"{spec.dataset.name}-{spec.model.name}-{spec.norm.name}",
)
def test_no_tensor_is_made_without_a_device(spec, backend):
    trainer = trainer_for(spec, backend=backend)
    trainer.train_epoch(0, 1e-3, batches=1)  # Adam makes its state
    with torch.device("meta"):
        values = next(trainer.epochs())
    assert np.isfinite(list(values.values())).all()


def test_batches_without_labels_are_skipped_and_counted():
    dataset = load_dataset("zinc", generated=True)
    labels = dataset.labels.copy()
    labels[dataset.splits["train"][1:]] = np.nan
    trainer = Trainer(GraphTask(dataclasses.replace(dataset, labels=labels), tiny(), CPU))
    assert len(list(trainer.epochs())) == 4
    assert trainer.state.history.skipped_batches == 2 * 4


def test_a_split_with_one_class_fails_before_training():
    dataset = load_dataset("ogbg-molhiv", generated=True)
    labels = dataset.labels.copy()
    labels[dataset.splits["test"]] = 0
    with pytest.raises(DataError, match="both classes in the test split"):
        GraphTask(dataclasses.replace(dataset, labels=labels), tiny("ogbg-molhiv"), CPU)


def test_unitynorms_mixture_is_clamped_after_each_step():
    trainer = trainer_for(tiny(norm="unitynorm"))
    trainer.network.blocks.norms[0].mixture.data[0] = -1
    trainer.train_epoch(0, 1e-3, batches=1)
    assert not trainer.network.blocks.norms[0].mixture[0].any()


def test_link_gradients_are_clipped_for_the_body_and_the_head_apart():
    trainer = trainer_for(tiny("ogbl-collab"))
    for parameter in trainer.network.parameters():
        parameter.grad = torch.ones_like(parameter)
    trainer.task.clip_gradients(trainer.network)
    squares = [
        sum(p.grad.square().sum() for p in part.parameters())
        for part in (trainer.network.head, trainer.network)
    ]
    assert squares == pytest.approx([1, 2], rel=1e-4)


def test_class_distances_equal_the_mean_over_all_pairs():
    rows, classes = np.random.default_rng(0).normal(size=(30, 4)), np.arange(30) % 3
    unit = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    delta = [
        [
            np.mean([(x - y) @ (x - y) for x in unit[classes == a] for y in unit[classes == b]])
            for b in range(3)
        ]
        for a in range(3)
    ]
    expected = {"intra": np.trace(delta) / 3, "inter": (delta[0][1] + delta[0][2] + delta[1][2]) / 3}
    assert class_distances(rows, classes) == pytest.approx(expected)


@pytest.mark.parametrize("backend", BACKENDS)
def test_supernorm_learns_from_equal_features(backend):
    spec = tiny(
        "regular",
        "gin",
        dataset__generated=False,
        model__dropout=0,
        model__input_dropout=0,
        model__width=64,
        trainer__epochs=12,
        trainer__batch_size=32,
    )
    trainer = trainer_for(spec, backend=backend)
    assert list(trainer.epochs())[-1]["batch_loss"] < 0.4
    assert trainer.test_best().metric >= 0.95
