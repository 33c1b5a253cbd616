import hashlib
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import requests

from urysohn_nb.datasets import files

NAME, CONTENTS = "set/record.csv", b"x,y\n1,2\n"


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty data folder, whose one source is a server on this computer."""
    (tmp_path / "record.csv").write_bytes(CONTENTS)
    with HTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=tmp_path)) as server:
        url = f"http://127.0.0.1:{server.server_port}/record.csv"
        source = {"url": url, "sha256": hashlib.sha256(CONTENTS).hexdigest()}
        monkeypatch.setattr(files, "SOURCES", {NAME: source})
        monkeypatch.setenv("URYSOHN_DATA", str(tmp_path / "data"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield tmp_path / "data"
        server.shutdown()


def test_a_file_is_downloaded_once_and_silently(folder, capsys):
    assert files.fetch(NAME) == folder / NAME
    (folder.parent / "record.csv").unlink()
    assert files.fetch(NAME).read_bytes() == CONTENTS
    assert capsys.readouterr().err == ""


def test_the_progress_bar(folder, monkeypatch, capsys):
    monkeypatch.delenv("URYSOHN_PROGRESS")
    files.fetch(NAME)
    assert "100%" in capsys.readouterr().err


def test_the_default_folder_is_the_users_cache(folder, monkeypatch):
    monkeypatch.delenv("URYSOHN_DATA")
    monkeypatch.setattr(files.pooch, "os_cache", lambda project: folder / project)
    assert files.fetch(NAME) == folder / "urysohn-nb" / NAME


def test_a_users_different_file_is_left_alone(folder):
    files.fetch(NAME).write_bytes(b"edited")
    with pytest.raises(ValueError, match="left as it is"):
        files.fetch(NAME)
    assert (folder / NAME).read_bytes() == b"edited"


def test_a_wrong_download_is_not_kept(folder):
    (folder.parent / "record.csv").write_bytes(b"<html>Please log in")
    with pytest.raises(OSError, match="SHA-256 differs"):
        files.fetch(NAME)
    assert not list(folder.rglob("*"))


def test_another_fault_is_not_called_a_wrong_download(folder, monkeypatch):
    def faulty(*arguments):
        raise ValueError("a bad setting of the proxy")

    monkeypatch.setattr(files.pooch.HTTPDownloader, "__call__", faulty)
    with pytest.raises(OSError, match="bad setting") as refusal:
        files.fetch(NAME)
    assert "SHA-256" not in str(refusal.value)


def test_a_download_is_as_readable_as_any_other_new_file(folder):
    assert files.fetch(NAME).stat().st_mode == (folder.parent / "record.csv").stat().st_mode


def test_offline(folder):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))  # held but not listening, so connections are refused
        files.SOURCES[NAME]["url"] = f"http://127.0.0.1:{deaf.getsockname()[1]}/record.csv"
        with pytest.raises(OSError, match="(?s)offline.*record.csv.*URYSOHN_DATA"):
            files.fetch(NAME)


def test_a_refused_download_leaves_no_connection_open(folder, monkeypatch):
    responses, get = [], requests.get
    monkeypatch.setattr(
        requests, "get", lambda *a, **k: responses.append(get(*a, **k)) or responses[-1]
    )
    (folder.parent / "record.csv").unlink()
    with pytest.raises(OSError, match="404"):
        files.fetch(NAME)
    assert responses[0].raw.closed


def test_one_message_lists_every_file_that_is_still_needed(folder):
    source = files.SOURCES[NAME]
    files.SOURCES["set/gone.csv"] = source | {"url": source["url"].replace("record", "gone")}
    files.SOURCES["other/later.csv"] = source
    with pytest.raises(OSError) as refusal:
        files.download_missing(files.SOURCES)
    message = str(refusal.value)
    assert str(folder) in message and files.SOURCES["set/gone.csv"]["url"] in message
    assert "set/gone.csv" in message and "other/later.csv" in message
    assert NAME not in message and (folder / NAME).exists()


def test_a_folder_that_cannot_be_made(folder):
    folder.write_text("a file is in the way")
    with pytest.raises(OSError, match="writable"):
        files.fetch(NAME)
