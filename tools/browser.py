"""A throw-away JupyterLab on 127.0.0.1 and a Chromium to drive it; many can run at once."""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

_SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},  # draw cells that are out of sight
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "cell-toolbar-extension/plugin": {"showToolbar": False},
    "docmanager-extension/plugin": {"autosave": False},
}
_CHROMIUM_FLAGS = ["--disable-gpu", "--enable-unsafe-swiftshader", "--disable-lcd-text"]
_SECONDS_TO_START = 120


def find_chromium() -> str | None:
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    if find_chromium() is None:
        raise RuntimeError("Chromium is absent: install it and put it on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_CHROMIUM_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def jupyterlab(root: Path) -> Iterator[str]:
    """Serve `root` and yield the address of a notebook in it, with ``{}`` for its name."""
    with tempfile.TemporaryDirectory() as scratch:
        home, token = Path(scratch), secrets.token_hex(16)
        for plugin, values in _SETTINGS.items():
            path = home / "lab/user-settings/@jupyterlab" / f"{plugin}.jupyterlab-settings"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(values))
        folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")
        environment = os.environ | dict.fromkeys(folders, scratch)
        environment |= {"JUPYTER_TOKEN": token, "URYSOHN_PROGRESS": "0"}
        command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
        command += ["--ip=127.0.0.1", "--port=0", f"--ServerApp.root_dir={root}"]
        command += ["--LabApp.expose_app_in_browser=True", "--LabApp.extension_manager=readonly"]
        with (home / "log").open("w") as log:
            server = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            port = wait_for_server(server, home)["port"]
            yield f"http://127.0.0.1:{port}/lab/tree/{{}}?token={token}&reset"
        finally:
            server.terminate()
            server.wait()


def wait_for_server(server: subprocess.Popen, home: Path) -> dict:
    """The port and token of a server whose runtime folder is `home`, and its log ``home/log``."""
    deadline = time.monotonic() + _SECONDS_TO_START
    while server.poll() is None and time.monotonic() < deadline:
        # It announces itself, then writes its details, and only then listens.
        with suppress(StopIteration, json.JSONDecodeError, ConnectionRefusedError):
            details = json.loads(next(home.glob("jpserver-*.json")).read_text())
            socket.create_connection(("127.0.0.1", details["port"])).close()
            return details
        time.sleep(0.2)
    raise RuntimeError(f"JupyterLab did not start:\n{(home / 'log').read_text()}")


def open_notebook(page: Page, address: str) -> None:
    """Open a notebook across the whole window, as ``window.panel``, and wait for its kernel."""
    page.goto(address)
    page.wait_for_function(
        """() => {
            window.panel = window.jupyterapp?.shell.currentWidget;
            return panel?.sessionContext?.session?.kernel?.status === "idle";
        }""",
        timeout=_SECONDS_TO_START * 1000,
    )
    page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")
