"""Look at a result in the browser, and correct its objects."""

import argparse
import os
import signal
import threading
import webbrowser
from importlib.util import find_spec
from pathlib import Path

from pointscene_core.cli import parse
from pointscene_core.cli.wording import printable
from pointscene_core.errors import InputError, Setting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", type=Path, metavar="DIR/STEM", help="a folder that parse wrote, or a scan to parse first")
    add("--port", type=int, metavar="N", help="the page's port (8642, or any free one)")
    add("--host", default="127.0.0.1", metavar="ADDRESS", help="where to listen; others need a key (%(default)s)")
    add("--no-browser", action="store_true", help="only print the page's address")
    add("--out", type=Path, metavar="DIR", help="a scan's files go to DIR/<its stem>/ (the scan's folder)")
    parse.add_scan_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if not find_spec("viser"):
        raise InputError('the viewer needs the extra `view`: run pip install ".[view]" in pointscene\'s folder')
    from pointscene_core.io.writers.summary import headline
    from pointscene_core.viewer.page import Page
    from pointscene_core.viewer.saving import opened
    from pointscene_core.viewer.server import Server, key_for, listen

    with listen(args.host, args.port) as listener, opened(_result_folder(args)) as result:
        server = Server(listener, key_for(listener.getsockname()[0]))
        try:
            Page(server, result)
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            scene = result.corrections.level
            lines = [
                f"{result.folder}: {headline(scene)}",
                *["it holds no points, so objects cannot be added"] * (not len(scene.points)),
                *[f"took up the unsaved edits in {result.draft.name}"] * result.unsaved,
                *(f"{path.name} holds unsaved edits of an earlier scene.json" for path in result.other_drafts()),
                f"open {server.url} in a browser; Ctrl-C stops",
            ]
            print(*map(printable, lines), sep="\n  ", flush=True)
            if not args.no_browser and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
                threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
            threading.Event().wait()
        except KeyboardInterrupt:
            if result.unsaved:
                result.keep_draft()
                print(printable(f"the unsaved edits are in {result.draft}, and come back with the viewer"))
        finally:
            server.stop()
    return 0


def _result_folder(args: argparse.Namespace) -> Path:
    """The folder to open. A scan is parsed into it first, unless that would displace corrections."""
    from pointscene_core.viewer.saving import corrected_since

    path = args.input
    if path.name == "scene.json":
        return path.parent
    if (path / "scene.json").exists():
        return path
    if not (path.is_file() or (path / "metadata.yaml").exists()):
        raise InputError(f"{path} is neither a scan nor a folder with a scene.json")
    folder = (args.out or path.parent) / next(parse.folder_names([path]))
    if folder.resolve() == path.resolve():
        raise InputError(f"the result of {path} needs a folder of its own: set ", Setting("out"))
    if corrected_since(folder, path):
        print(printable(f"{folder} holds corrections, so {path} is not parsed again; another --out parses it anew"))
    elif parse.run(argparse.Namespace(**vars(args) | {"inputs": [path], "out": folder.parent})):
        raise InputError("there is no scene to show")
    return folder
