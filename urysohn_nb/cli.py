"""The ``urysohn-nb`` command: copy the course to a folder and open JupyterLab on it."""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import Any

from urysohn_nb import course


def server_settings(chapter: str) -> dict[str, dict[str, Any]]:
    """Jupyter's configuration for a server that opens on `chapter`; Binder uses it too."""
    from urysohn_nb.tables import MAX_UPLOAD_BYTES

    # A larger message drops the connection without a word. The margin lets an upload that is
    # over the limit arrive, and be refused in words.
    largest_message = 2 * MAX_UPLOAD_BYTES
    return {
        "ServerApp": {"tornado_settings": {"websocket_max_message_size": largest_message}},
        "LabApp": {"default_url": f"/lab/tree/{chapter}"},
    }


def open_lab(folder: Path, jupyter_options: list[str]) -> None:
    """Serve `folder` until Ctrl-C, while another process compiles the models' loops."""
    from jupyterlab.labapp import LabApp
    from traitlets.config import Config

    settings = Config(server_settings(course.chapters(folder)[0].name))
    settings.ServerApp.root_dir = str(folder.resolve())
    settings.ServerApp.allow_root = True  # containers often have no other user
    server = LabApp.initialize_server(jupyter_options, config=settings)
    # -P: warm the installed package, even if the working directory holds a checkout.
    with subprocess.Popen([sys.executable, "-P", "-m", "urysohn_nb.warm"]) as warming:
        try:
            server.start()
        finally:
            warming.terminate()


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="urysohn-nb",
        description="Copy the course to a folder, never over a file, and open JupyterLab on it.",
        epilog="Other options go to JupyterLab; write them with =, as in --ip=127.0.0.1.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default="urysohn-course",
        metavar="FOLDER",
        help="where the course goes (default: %(default)s)",
    )
    parser.add_argument(
        "--student",
        action="store_true",
        help="write the edition without solutions, and do not open it",
    )
    parser.add_argument("--copy-only", action="store_true", help="do not open JupyterLab")
    parser.add_argument("--port", type=int, help="JupyterLab's port (default: 8888 or the next)")
    options, jupyter_options = parser.parse_known_args(arguments)
    opening = not (options.student or options.copy_only)
    # Jupyter itself only warns of a misspelt option, and --studnet must not hand out solutions.
    for option in jupyter_options:
        if not (
            opening and (option == "--no-browser" or option.startswith("--") and "=" in option)
        ):
            parser.error(f"unknown argument {option}")
    folder = options.folder.expanduser()
    try:
        kept = course.copy_course(folder, student=options.student)
    except OSError as error:
        sys.exit(f"Cannot write the course to {folder}: {error}")
    print(f"The {'student edition' if options.student else 'course'} is in {folder.resolve()}")
    for chapter in kept:
        print(f"Kept your {chapter.name}; rename or delete it to get a fresh copy.")
    if opening:
        port = [] if options.port is None else [f"--port={options.port}"]
        open_lab(folder, port + jupyter_options)
