"""``sparse-cmr3d review``."""

import os
import sys
import webbrowser
from argparse import ArgumentParser, Namespace
from pathlib import Path
from threading import Thread

from sparse_cmr3d.cli.options import parse_with_scan_options
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.read import MAYBE_NOTES, find_scans, is_output
from sparse_cmr3d.reports.style import plural


def run(arguments: list[str]) -> int:
    options = _parse(arguments)
    scans = _gather(options.scans)

    from sparse_cmr3d.inference.detector import Detector
    from sparse_cmr3d.review.server import serve
    from sparse_cmr3d.review.session import Session

    detector = Detector.load(options.checkpoint, options.device)
    session = Session(
        scans, detector, options.threshold, options.up, options.units, options.columns
    )
    server, address = serve(session, options.port)
    print(f"Review {plural(len(scans), 'scan')} at {address}")
    print("Each edit is saved beside its scan. Press Ctrl-C when you are done.", flush=True)
    if options.browser and _has_screen():
        Thread(target=webbrowser.open, args=(address,), daemon=True).start()
    server.serve_forever()  # until Ctrl-C
    session.close()
    return 0


def _has_screen() -> bool:
    """Without one, Python would start a text browser in this terminal."""
    return sys.platform != "linux" or any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))


def _parse(arguments: list[str]) -> Namespace:
    parser = ArgumentParser(
        "sparse-cmr3d review",
        description="Correct the labels of scans, or the model's detections, in a browser. "
        "Those of room.ply are saved as room.json beside it. Its up and units, if any, win.",
    )
    add = parser.add_argument
    add("scans", nargs="+", type=Path, metavar="SCAN", help="a file, or a folder of them")
    add("--port", type=int, default=0, metavar="N", help="default: any that is free")
    add("--no-browser", dest="browser", action="store_false", help="only print the address")
    options = parse_with_scan_options(parser, arguments)
    if not 0 <= options.port < 1 << 16:
        raise InputError(f"--port is a number from 0 to 65535, not {options.port}")
    return options


def _gather(sources: list[Path]) -> list[Path]:
    """Each scan once. A table named like another scan is taken for notes on it."""
    scans: dict[Path, Path] = {}
    for source in sources:
        if not source.exists():
            raise InputError(f"{source}: no such file")
        for path in find_scans(source) if source.is_dir() else [source]:
            if not is_output(path):
                scans.setdefault(path.resolve(), path)
    if not scans:
        raise InputError(f"{sources[0]}: holds no scans")
    notes = {path for path in scans.values() if path.suffix.lower() in MAYBE_NOTES}
    stems = {path.with_suffix("") for path in scans.values() if path not in notes}
    return [p for p in scans.values() if p not in notes or p.with_suffix("") not in stems]
