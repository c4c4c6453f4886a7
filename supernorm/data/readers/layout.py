"""What a reader needs to find in a folder, and where that comes from."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from supernorm.data.catalog import Facts
from supernorm.data.dataset import Dataset


@dataclass(frozen=True)
class Layout:
    """A set of files, named relative to the dataset's folder, and their reader.

    Attributes:
        optional: files that are read where they exist.
        archive: the URL of a zip file that holds the files, or "".
        loose: the URL of each file that is downloaded on its own.
    """

    read: Callable[[Path, Facts], Dataset]
    files: tuple[str, ...]
    optional: tuple[str, ...] = ()
    archive: str = ""
    loose: dict[str, str] = field(default_factory=dict)

    @property
    def downloadable(self) -> bool:
        return bool(self.archive or self.loose)

    def missing(self, folder: Path) -> list[str]:
        return [name for name in self.files if not os.path.isfile(folder / name)]
