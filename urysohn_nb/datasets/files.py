"""Finding a data file in the data folder, or downloading it there."""

import os
import tomllib
from importlib.resources import files
from pathlib import Path

import pooch

from urysohn_nb.core.progress import bars_wanted

SOURCES = tomllib.loads(files(__package__).joinpath("sources.toml").read_text(encoding="utf-8"))


def fetch(name: str) -> Path:
    """The path of the file `name`, checked against its SHA-256."""
    url, sha256 = SOURCES[name]["url"], SOURCES[name]["sha256"]
    folder = Path(os.environ.get("URYSOHN_DATA") or pooch.os_cache("urysohn-nb")).expanduser()
    path = folder / name
    if path.exists():  # pooch would replace a file that differs, and it may be the user's own
        if pooch.file_hash(str(path)) != sha256:
            raise ValueError(
                f"{path} is not the published file: its SHA-256 differs. It was left as it is. "
                "Move it away to download the original, or set URYSOHN_DATA to another folder."
            )
        return path
    try:
        pooch.retrieve(url, f"sha256:{sha256}", path.name, path.parent, progressbar=bars_wanted())
    except OSError as error:
        raise OSError(
            f"Could not download {name}: you may be offline, or {folder} may not be writable. "
            f"Try again online, save {url} as {path} yourself, or set URYSOHN_DATA to a folder "
            f"that holds the data. ({type(error).__name__}: {error})"
        ) from None
    except ValueError:
        raise OSError(
            f"What came from {url} is not the published file (its SHA-256 differs) and was not "
            f"kept. A proxy or login page may be in the way. Try again, or save it as {path}."
        ) from None
    return path
