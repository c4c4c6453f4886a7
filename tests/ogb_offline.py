"""Imports OGB without the online version check that its import starts."""

import importlib
import sys
import types


def import_ogb(submodule):
    """`import_ogb("graphproppred")` is `ogb.graphproppred`."""
    # OGB skips the check when `outdated` has no `check_outdated`.
    sys.modules["outdated"] = types.ModuleType("outdated")
    return importlib.import_module(f"ogb.{submodule}")
