"""A cache of arrays that survives killed jobs, concurrent jobs and damaged files."""

import contextlib
import hashlib
import json
import os
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock

from supernorm.errors import StorageError
from supernorm.storage import atomic_file, explained

Arrays = dict[str, np.ndarray]


def cache_folder() -> Path:
    """`SUPERNORM_CACHE`, else the user's cache folder."""
    chosen = os.environ.get("SUPERNORM_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("supernorm")


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """As `storage.explained`, for a path in the cache: the message also says how to move the cache."""
    try:
        with explained(path):
            yield
    except StorageError as error:
        raise StorageError(f"{error} SUPERNORM_CACHE sets the cache folder.") from error


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Waits until no other process works on `path`. The lock ends with the process that holds it."""
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def cached_arrays(key: str, build: Callable[[], Arrays]) -> Arrays:
    """What `build` returned for `key`, as writable arrays; it runs only if no intact copy is stored.

    The key must cover everything that the arrays depend on. Of several processes that ask at once,
    one builds and the others wait.
    """
    label = re.sub(r"[^A-Za-z0-9_]+", "-", key)[:32]
    path = cache_folder() / "prepared" / f"{label}-{hashlib.sha256(key.encode()).hexdigest()[:20]}.npz"
    if (arrays := _read(path)) is not None:
        return arrays
    with locked(path):
        if (arrays := _read(path)) is not None:
            return arrays
        arrays = {name: np.require(array, requirements="W") for name, array in build().items()}
        with writing(path):
            for left_by_killed_job in path.parent.glob(f".{path.name}.*.partial"):
                left_by_killed_job.unlink()
            _write(path, arrays)
        return arrays


def _write(path: Path, arrays: Arrays) -> None:
    with atomic_file(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr("names.json", json.dumps(list(arrays)))
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _read(path: Path) -> Arrays | None:
    arrays = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for name in json.loads(archive.read("names.json")):
                with archive.open(f"{name}.npy") as member:
                    arrays[name] = np.lib.format.read_array(member, allow_pickle=False)
                    if member.read(1):  # the checksum is tested only at the member's end
                        return None
    except Exception:  # damage shows as almost any error, and the remedy is always to build again
        return None
    return arrays
