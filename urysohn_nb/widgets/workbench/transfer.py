"""Files between the browser and the kernel. upload.js and download.js are the other halves."""

import asyncio
import itertools
import re
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from urysohn_nb.tables import MAX_UPLOAD_BYTES

_HERE = Path(__file__).parent
UPLOADS = Path("uploads")


def store(name: str, content: bytes) -> Path:
    """Keep an upload as a file, so that the state and the code can name it. None is replaced."""
    plain = Path(re.sub(r"[^\w.()+-]+", "_", name)[-60:].strip(".") or "upload")
    try:
        UPLOADS.mkdir(exist_ok=True)
        return _write(UPLOADS / plain, content)
    except OSError:  # a folder that is not the reader's to write in
        return _write(Path(tempfile.mkdtemp(prefix="urysohn-"), plain), content)


def _write(wanted: Path, content: bytes) -> Path:
    path, numbers = wanted, itertools.count(2)
    while path.exists() and path.read_bytes() != content:
        path = wanted.with_stem(f"{wanted.stem}_{next(numbers)}")
    if not path.exists():
        path.write_bytes(content)
    return path


class Upload(anywidget.AnyWidget):
    """A button that sends a file in pieces: JupyterLab drops a message of over 10 MiB."""

    _esm = (_HERE / "upload.js").read_text(encoding="utf-8")
    _css = (_HERE / "workbench.css").read_text(encoding="utf-8")

    limit = traitlets.Int(MAX_UPLOAD_BYTES).tag(sync=True)

    def __init__(self, arrived: Callable[[Path], None]) -> None:
        super().__init__()
        self._arrived, self._content = arrived, bytearray()
        self.on_msg(self._receive)

    def _receive(self, _widget: Any, piece: dict[str, Any], buffers: Any) -> None:
        try:
            if piece["start"] == 0:
                self._content = bytearray()
            if piece["start"] != len(self._content):
                raise ValueError("a piece of it was lost. Try again")
            self._content += buffers[0] if buffers else b""
            if len(self._content) > self.limit:
                raise ValueError(f"it has over {self.limit:,} bytes. Give its path instead")
            if piece["last"]:
                content, self._content = bytes(self._content), bytearray()
                self._arrived(store(piece["name"], content))
        except (ValueError, OSError) as error:
            self.send({"id": piece["id"], "error": f"The upload failed: {error}."})
        else:
            self.send({"id": piece["id"]})


class Downloads(anywidget.AnyWidget):
    """A button for each file. ``make(name)`` gives its content when it is asked for."""

    _esm = (_HERE / "download.js").read_text(encoding="utf-8")

    labels = traitlets.Dict().tag(sync=True)

    def __init__(self, labels: Mapping[str, str], make: Callable[[str], bytes]) -> None:
        super().__init__(labels=dict(labels))
        self._make = make
        self.on_msg(self._receive)

    def _receive(self, _widget: Any, wish: dict[str, Any], _buffers: Any) -> None:
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:  # a script or a test
            self.send(*self._answer(wish))
        else:  # a million predictions take seconds to write
            made = loop.run_in_executor(None, self._answer, wish)
            made.add_done_callback(lambda made: self.send(*made.result()))

    def _answer(self, wish: dict[str, Any]) -> tuple[dict[str, Any], list[bytes]]:
        try:
            return wish, [self._make(wish["name"])]
        except Exception as error:  # the button would otherwise wait for ever
            return wish | {"error": f"{wish['name']} could not be made: {error}"}, []
