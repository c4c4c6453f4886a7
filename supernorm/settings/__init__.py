"""The typed settings of a run.

A run's identity hashes the values that differ from these classes' defaults, so a default must never change,
and a new setting's default must mean what earlier runs did. The protocol's values are in `configs/`.
"""

from supernorm.settings.base import Count, PositiveCount, Settings, validated
from supernorm.settings.methods import METHODS, MethodSettings
from supernorm.settings.network import ModelSettings, NormSettings
from supernorm.settings.own import OwnFiles
from supernorm.settings.run import (
    DatasetSettings,
    Extra,
    FactorSettings,
    RunOptions,
    RunSpec,
    TrainerSettings,
    lower_is_better,
)

__all__ = [
    "METHODS",
    "Count",
    "DatasetSettings",
    "Extra",
    "FactorSettings",
    "MethodSettings",
    "ModelSettings",
    "NormSettings",
    "OwnFiles",
    "PositiveCount",
    "RunOptions",
    "RunSpec",
    "Settings",
    "TrainerSettings",
    "lower_is_better",
    "validated",
]
