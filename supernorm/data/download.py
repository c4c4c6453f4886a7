"""Fetches files with a progress bar, time-outs and retries, and unpacks archives."""

import lzma
import shutil
import time
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import requests
from tqdm import tqdm

from supernorm.data.readers.layout import Layout
from supernorm.errors import DataUnavailableError

TIMEOUT_SECONDS = 30.0
RETRY_PAUSES = (1.0, 3.0, 9.0)
LARGE_BYTES = 10**9


class TooLargeError(DataUnavailableError):
    """A download needs the user's consent."""


class _TransientError(Exception):
    """A failure that another attempt may not meet."""


def fetch_layout(layout: Layout, folder: Path, allow_large: bool) -> None:
    """Fills `folder`. An `OSError` from here concerns the disk, never the network."""
    for name, url in layout.loose.items():
        _download(url, folder / name, allow_large)
    if layout.archive:
        archive = folder / layout.archive.partition("?")[0].rpartition("/")[2]
        _download(layout.archive, archive, allow_large, lambda: _unpack(archive, layout))
        archive.unlink()


def _download(url: str, path: Path, allow_large: bool, unpack: Callable[[], None] = lambda: None) -> None:
    for pause in (0, *RETRY_PAUSES):
        time.sleep(pause)
        try:
            _transfer(url, path, allow_large)
            return unpack()
        except requests.Timeout:
            cause = f"no answer within {TIMEOUT_SECONDS:g} s"
        except requests.RequestException as error:
            cause = f"the connection failed or broke off ({type(error).__name__})"
        except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError) as error:
            cause = f"the archive is damaged ({error})"
        except _TransientError as error:
            cause = str(error)
    raise DataUnavailableError(f"{url} failed {len(RETRY_PAUSES) + 1} times, the last because {cause}")


def _transfer(url: str, path: Path, allow_large: bool) -> None:
    headers = {"Accept-Encoding": "identity"}
    with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS, headers=headers) as response:
        status = f"HTTP {response.status_code} {response.reason}"
        if response.status_code >= 500 or response.status_code in (408, 429):
            raise _TransientError(f"the server answered {status}")
        if not response.ok:
            raise DataUnavailableError(f"{url} answered {status}")
        length = response.headers.get("Content-Length", "")
        total = int(length) if length.isdecimal() and "Content-Encoding" not in response.headers else 0

        def check_size(size: int) -> None:
            if size > LARGE_BYTES and not allow_large:
                raise TooLargeError(f"{url} is over 1 GB")

        check_size(total)
        with path.open("wb") as file, tqdm(desc=path.name, total=total, unit="B", unit_scale=True) as bar:
            for chunk in response.iter_content(1 << 16):
                bar.update(file.write(chunk))
                check_size(file.tell())
            if file.tell() < total:
                raise _TransientError(f"only {file.tell():,} of {total:,} bytes arrived")


def _unpack(path: Path, layout: Layout) -> None:
    """Takes out only the layout's files, beside the archive: no name inside it becomes a path."""
    needed = [name for name in layout.files if name not in layout.loose]
    with zipfile.ZipFile(path) as archive:
        members = set(archive.namelist())
        tops = [
            member.removesuffix(needed[0]) for member in members if f"/{member}".endswith(f"/{needed[0]}")
        ]
        top = min(tops, key=len, default="")
        if missing := [name for name in needed if top + name not in members]:
            raise DataUnavailableError(f"{layout.archive} does not hold {', '.join(missing)}")
        for name in (*needed, *layout.optional):
            if top + name in members:
                target = path.parent / name
                target.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(top + name) as member, target.open("wb") as file:
                    shutil.copyfileobj(member, file)
