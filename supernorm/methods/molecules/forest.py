"""The random forest on fingerprints, as a part of both methods and as a model of its own."""

import importlib.util
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import sklearn
import torch
from sklearn.ensemble import RandomForestClassifier
from torch.nn import functional

from supernorm.data.cache import cached_arrays
from supernorm.data.dataset import Dataset
from supernorm.errors import InputError
from supernorm.nn.networks import Network
from supernorm.settings import RunSpec
from supernorm.training.loop import Trainer
from supernorm.training.tasks.base import LabelledTask, Score


def forest_probabilities(dataset: Dataset, trees: int, seed: int) -> np.ndarray:
    """Every molecule's chance of being positive, (graphs, 1); in-sample on the training split. Cached."""
    if importlib.util.find_spec("rdkit") is None:
        raise InputError("Molecular fingerprints need RDKit: pip install 'supernorm[chem]'.")
    from supernorm.methods.molecules.fingerprints import cache_key, fingerprints

    def build() -> dict[str, np.ndarray]:
        assert dataset.labels is not None
        features, train = (
            scipy.sparse.csr_matrix(fingerprints(dataset), dtype=np.float32),
            dataset.splits["train"],
        )
        forest = RandomForestClassifier(
            trees,
            criterion="entropy",
            min_samples_leaf=2,
            class_weight={0: 1, 1: 10},
            random_state=seed % 2**32,
            n_jobs=torch.get_num_threads(),
        ).fit(features[train], dataset.labels[train, 0].astype(np.int64))
        forest.n_jobs = 1  # threads would add up the trees in any order
        return {"positive": forest.predict_proba(features)[:, 1:].astype(np.float32)}

    return cached_arrays(f"forest {cache_key(dataset)} {trees} {seed} {sklearn.__version__}", build)[
        "positive"
    ]


class ForestTask(LabelledTask):
    def build_network(self, backend: str) -> Network:
        """Only a place for the forest's answers, so that a checkpoint holds them."""
        network = Network()
        network.probabilities = torch.nn.Parameter(torch.zeros(self.labels.shape), requires_grad=False)
        return network

    def evaluate(self, network: Network, splits: Sequence[str], random: np.random.Generator) -> list[Score]:
        scores = []
        for split in splits:
            rows = self.packed.tensor(self.dataset.splits[split])
            outputs = network.get_parameter("probabilities")[rows]
            scores.append(
                self.score(split, outputs, functional.binary_cross_entropy(outputs, self.labels[rows]))
            )
        return scores


class ForestTrainer(Trainer):
    """Its one epoch fits the forest."""

    def train_epoch(self, epoch: int, rate: float, batches: int | None = None) -> float:
        spec = self.task.spec
        found = forest_probabilities(self.task.dataset, spec.method.trees, spec.seed)
        self.network.load_state_dict({"probabilities": torch.from_numpy(found)})
        return self.evaluate(["train"], epoch)[0].loss

    def record_fields(self) -> dict[str, Any]:
        return {"parameters": None}


def build(
    dataset: Dataset, spec: RunSpec, device: torch.device, backend: str, splits: Sequence[str], folder: Path
) -> Trainer:
    return ForestTrainer(ForestTask(dataset, spec, device), backend, splits)
