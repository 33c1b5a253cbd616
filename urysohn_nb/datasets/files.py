"""Finding a data file in the data folder, or downloading it there."""

import hashlib
import io
import os
import tomllib
from collections.abc import Iterable
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path

import pooch

from urysohn_nb.core.files import atomic_write
from urysohn_nb.core.progress import bars_wanted

SOURCES = tomllib.loads(files(__package__).joinpath("sources.toml").read_text(encoding="utf-8"))


def _folder() -> Path:
    return Path(os.environ.get("URYSOHN_DATA") or pooch.os_cache("urysohn-nb")).expanduser()


def _download(name: str) -> None:
    url, sha256, path = SOURCES[name]["url"], SOURCES[name]["sha256"], _folder() / name
    # `pooch.retrieve` would leave a file that only its owner can read.
    received = io.BytesIO()
    with ExitStack() as opened:  # pooch leaves a refused download's connection open
        hooks = {"response": lambda response, **_: opened.enter_context(response)}
        pooch.HTTPDownloader(progressbar=bars_wanted(), hooks=hooks)(url, received, None)
    if hashlib.sha256(received.getbuffer()).hexdigest() != sha256:
        raise OSError(
            f"What came from {url} is not the published file (its SHA-256 differs) and was not "
            "kept. A proxy or login page may be in the way."
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(received.getbuffer())


def download_missing(names: Iterable[str]) -> None:
    """Download the files that are not in the folder. At a failure, list all that are still not."""
    missing = [name for name in names if not (_folder() / name).exists()]
    for done, name in enumerate(missing):
        try:
            _download(name)
        except (OSError, ValueError) as error:
            listed = "".join(f"  {n}\n      from {SOURCES[n]['url']}\n" for n in missing[done:])
            raise OSError(
                "Could not download the data: you may be offline, or the data folder may not be "
                f"writable. These files are needed in {_folder()}:\n{listed}"
                "Try again online, save them there yourself under these names, or set "
                f"URYSOHN_DATA to a folder that holds them. ({type(error).__name__}: {error})"
            ) from None


def fetch(name: str) -> Path:
    """The path of the file `name`, checked against its SHA-256."""
    download_missing([name])
    path = _folder() / name
    if pooch.file_hash(str(path)) != SOURCES[name]["sha256"]:  # it may be the user's own
        raise ValueError(
            f"{path} is not the published file: its SHA-256 differs. It was left as it is. "
            "Move it away to download the original, or set URYSOHN_DATA to another folder."
        )
    return path
