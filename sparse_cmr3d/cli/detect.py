"""``sparse-cmr3d detect``."""

import atexit
import gc
import io
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from stat import S_ISDIR

from sparse_cmr3d.cli import complain
from sparse_cmr3d.cli.detecting import detect_all
from sparse_cmr3d.cli.options import parse_with_scan_options
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.read import READERS, find_scans, is_output
from sparse_cmr3d.reports.style import plural, printable

MOST_NAMED = 8  # of the files that a folder's search passed over


@contextmanager
def _few_collections() -> Iterator[None]:
    """Collecting garbage among the objects of torch and matplotlib takes a fifth of a short run."""
    thresholds = gc.get_threshold()
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@_few_collections()
def run(arguments: list[str]) -> int:
    """Status 1 if any scan failed."""
    options = _parse(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    scans, failures = _gather(options.scans, options.out)
    if not scans:
        return 2

    return int(detect_all(scans, options, failures) > 0)


def _parse(arguments: list[str]) -> Namespace:
    parser = ArgumentParser(
        "sparse-cmr3d detect",
        description="Find and count the objects in scans.",
        epilog=f"Formats: {' '.join(READERS)}",
    )
    add = parser.add_argument
    add("scans", nargs="*", type=Path, metavar="SCAN", help="a file, or a folder of them")
    add("--classes", nargs="+", action="extend", metavar="NAME", help="list only these: chair,sofa")
    add("--out", type=Path, default="detections", metavar="DIR", help="default: %(default)s")
    add("--cloud", action="store_true", help="also write the points, each with its object")
    add("--labelcloud", action="store_true", help="also write the boxes as labelCloud reads them")
    add("--precision", choices=("fp32", "bf16"), default="fp32")
    options = parse_with_scan_options(parser, arguments)
    if options.classes:
        # In `--classes chair sofa room.ply`, the last is no class.
        while len(options.classes) > 1 and _is_scan(options.classes[-1], bool(options.scans)):
            options.scans.insert(0, Path(options.classes.pop()))
        options.classes = [name for text in options.classes for name in text.split(",") if name]
        if not options.classes:
            raise InputError("--classes names no class: leave it out to list them all")
    if not options.scans:
        parser.error("name a scan, or a folder of them")
    options.out = options.out.expanduser()
    if options.out.exists() and not options.out.is_dir():
        raise InputError(f"{options.out}: --out must be a folder")
    return options


def _is_scan(text: str, has_others: bool) -> bool:
    return Path(text).suffix.lower() in READERS or "/" in text or not has_others


def _gather(sources: list[Path], out: Path) -> tuple[list[tuple[Path, Path]], int]:
    """Each scan once, with the folder for its outputs; and how many sources gave no scan."""
    scans: dict[Path, tuple[Path, Path]] = {}
    failures = 0
    for source in sources:
        if is_output(source) and len(sources) > 1:  # caught by a pattern such as *.ply
            continue
        try:
            paths = _search(source) if S_ISDIR(source.stat().st_mode) else [source]
            cause = "holds no scans"
        except OSError as error:
            paths = []
            cause = "no such file" if isinstance(error, FileNotFoundError) else str(error.strerror)
        if not paths:
            complain(f"{source}: {cause}")
            failures += 1
        in_place = paths and source.resolve() == out.resolve()
        for path in paths:
            folder = out / path.parent.relative_to(source) if in_place else out
            scans.setdefault(path.resolve(), (path, folder))
    if not scans and not failures:
        complain("these files are detect's own outputs, not scans")
    return list(scans.values()), failures


def _search(folder: Path) -> list[Path]:
    """The scans in a folder. It names the other files, but for labels and `detect`'s outputs."""
    others: list[Path] = []
    scans = find_scans(folder, others)
    ours = re.compile(r"\.(json|boxes\.png|boxes\.html|storey\d+\.png)$")
    names = [str(path.relative_to(folder)) for path in others if not ours.search(path.name)]
    if names:
        # One of each kind first, or a thousand photographs would hide the one scan.
        firsts = {Path(name).suffix.lower(): name for name in reversed(names)}.values()
        shown = sorted(list(dict.fromkeys([*firsts, *names]))[:MOST_NAMED])
        more = f" and {len(names) - len(shown):,} more" * (len(names) > len(shown))
        passed = f"passed over {plural(len(names), 'file')} in no format of scans"
        print(printable(f"{folder}: {passed}: {', '.join(shown)}{more}"), flush=True)
    return scans
