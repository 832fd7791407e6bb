"""``sparse-cmr3d detect``."""

import atexit
import gc
import io
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.read import READERS, find_scans, is_output
from sparse_cmr3d.structures.frame import UNITS, UPS
from sparse_cmr3d.structures.scan import FEWEST_POINTS, naming

if TYPE_CHECKING:
    from rich.console import Console

    from sparse_cmr3d.inference.detector import Detector
    from sparse_cmr3d.inference.outputs import Outputs
    from sparse_cmr3d.scans.level import Levelled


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
    # Importing torch takes seconds and one core, so another process reads the first scan meanwhile.
    reader = ProcessPoolExecutor(
        1, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_DFL)
    )
    first = reader.submit(_prepare, scans[0][0], options)
    reader.shutdown(wait=False)

    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    from sparse_cmr3d.inference.detector import Detector
    from sparse_cmr3d.inference.outputs import plan_outputs, save_counts
    from sparse_cmr3d.reports.console import console
    from sparse_cmr3d.reports.style import printable

    detector = Detector.load(options.checkpoint, options.device, options.precision)
    options.out.mkdir(parents=True, exist_ok=True)
    screen, counts = console(), {}
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as bar:
        task = bar.add_task("", total=len(scans))
        for done, outputs in enumerate(plan_outputs(scans)):
            bar.update(task, completed=done, description=printable(outputs.scan.name, 40))
            prefix = f"[{done + 1}/{len(scans)}] " if len(scans) > 1 else ""
            try:
                scan = _prepare(outputs.scan, options) if done else first.result()
                counts[str(outputs.scan)] = _detect(
                    detector, scan, outputs, options, screen, prefix, partial(bar.advance, task)
                )
            except (InputError, MemoryError, BrokenExecutor) as error:
                named = isinstance(error, InputError)
                _complain(str(error) if named else f"{outputs.scan}: out of memory")
                failures += 1
    if len(scans) > 1 and counts:
        table = save_counts(options.out, counts, detector.classes)
        screen.print(f"Counts of {len(counts)} of {len(counts) + failures} scans: {table}")
    return int(failures > 0)


def _parse(arguments: list[str]) -> Namespace:
    parser = ArgumentParser(
        "sparse-cmr3d detect",
        description="Find and count the objects in scans.",
        epilog=f"Formats: {' '.join(READERS)}",
    )
    add = parser.add_argument
    add("scans", nargs="+", type=Path, metavar="SCAN", help="a file, or a folder of them")
    add("--checkpoint", default="pretrained", metavar="FILE", help="default: the built-in model")
    add("--threshold", type=float, metavar="T", help="objectness, 0 to 1; default: the model's own")
    add("--up", choices=UPS, help="the axis that points up; default: estimated")
    add("--units", choices=UNITS, help="default: estimated")
    add("--out", type=Path, default="detections", metavar="DIR", help="default: %(default)s")
    add("--device", default="auto", help="cpu, cuda, cuda:1, ...; default: a GPU if there is one")
    add("--precision", choices=("fp32", "bf16"), default="fp32")
    # argparse would take the value of `--up -y` for an option.
    joined = "\0".join(arguments).replace("--up\0-", "--up=-")
    options = parser.parse_intermixed_args(joined.split("\0") if arguments else [])
    if options.threshold is not None and not 0 <= options.threshold <= 1:
        raise InputError(f"--threshold is a number from 0 to 1, not {options.threshold}")
    if options.out.exists() and not options.out.is_dir():
        raise InputError(f"{options.out}: --out must be a folder")
    return options


def _gather(sources: list[Path], out: Path) -> tuple[list[tuple[Path, Path]], int]:
    """Each scan once, with the folder for its outputs; and how many sources gave no scan."""
    scans: dict[Path, tuple[Path, Path]] = {}
    failures = 0
    for source in sources:
        in_place = source.resolve() == out.resolve()
        if is_output(source) and len(sources) > 1:  # caught by a pattern such as *.ply
            continue
        paths = find_scans(source) if source.is_dir() else [source]
        if not source.exists() or not paths:
            _complain(f"{source}: {'holds no scans' if source.exists() else 'no such file'}")
            failures += 1
            continue
        for path in paths:
            folder = out / path.parent.relative_to(source) if in_place else out
            scans.setdefault(path.resolve(), (path, folder))
    if not scans and not failures:
        _complain("these files are detect's own outputs, not scans")
    return list(scans.values()), failures


def _prepare(path: Path, options: Namespace) -> "Levelled":
    from sparse_cmr3d.scans.level import prepare

    return prepare(path, options.up, options.units)


def _detect(
    detector: "Detector",
    scan: "Levelled",
    outputs: "Outputs",
    options: Namespace,
    screen: "Console",
    prefix: str,
    advance: Callable[[float], object],
) -> dict[str, int]:
    from sparse_cmr3d.reports.style import plural, printable
    from sparse_cmr3d.reports.tables import counts_table

    facts = plural(scan.read, "point")
    if scan.dropped:
        facts += f" ({scan.dropped:,} more not finite)"
    frame = scan.frame if len(scan.points) >= FEWEST_POINTS else "too few to find anything in"
    screen.print(printable(f"{prefix}{outputs.scan}: {facts}; {frame}", 1000))
    with naming(outputs.scan):
        found = detector.search(scan, options.threshold, advance)
    outputs.save(scan, found)
    screen.print(counts_table(outputs.scan.name, found.counts()) if len(found) else "No objects.")
    saved = f"Saved {outputs.file('.json')} and {outputs.stem}.boxes.png, .html and .ply"
    if outputs.stem != outputs.scan.stem:
        saved += f" (the name {outputs.scan.stem}.json is taken)"
    screen.print(printable(saved, 1000))
    return found.counts()


def _complain(message: str) -> None:
    print("error:", " ".join(message.splitlines()), file=sys.stderr)
