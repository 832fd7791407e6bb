"""A run of ``detect``: reading, the network and drawing, side by side.

Importing torch takes a second and one core, and drawing a scan takes longer than searching it. So
helper processes, which need no torch, read the first scan and save them all. Each function imports
what it needs, in whichever process it runs.
"""

import gc
import json
import os
from argparse import Namespace
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from sparse_cmr3d.cli import complain
from sparse_cmr3d.errors import InputError
from sparse_cmr3d.migrations import upgrade_model
from sparse_cmr3d.reports.style import plural, printable
from sparse_cmr3d.runtime.helpers import start_helpers, submit
from sparse_cmr3d.structures.scan import FEWEST_POINTS

if TYPE_CHECKING:
    from sparse_cmr3d.inference.found import Found
    from sparse_cmr3d.inference.outputs import Place
    from sparse_cmr3d.inference.reading import Reader

MOST_HELPERS = 8
# A larger scan stays in one process: a copy would cost more than it saves.
SMALL_FILE, SMALL_SCAN = 2**24, 2_000_000  # bytes, points


class Saved(NamedTuple):
    counts: dict[str, int]
    report: list[Any]  # for the terminal


def detect_all(scans: list[tuple[Path, Path]], options: Namespace, failures: int) -> int:
    """Search each (scan, folder to write to). Returns ``failures`` with those that failed here."""
    count = min(len(scans), os.cpu_count() or 1, MOST_HELPERS)
    helpers = start_helpers(count)
    try:
        return _detect_all(scans, options, failures, helpers, 2 * count)
    finally:
        helpers.shutdown(cancel_futures=True)


def _detect_all(
    scans: list[tuple[Path, Path]], options: Namespace, failures: int, helpers: Executor, queue: int
) -> int:
    paths, flags = [path for path, _ in scans], (options.up, options.units, options.columns)
    early_reader, early = _early_reader(options.checkpoint, *flags), []
    if early_reader and paths[0].stat().st_size < SMALL_FILE:
        early = [submit(helpers, early_reader, paths[0])]
    submit(helpers, _get_ready_to_save)

    from sparse_cmr3d.inference.detector import Detector
    from sparse_cmr3d.inference.found import class_indices
    from sparse_cmr3d.inference.outputs import Planner, save_counts
    from sparse_cmr3d.ops.cpu.jit import on_compile
    from sparse_cmr3d.reports.console import console, progress

    screen, counts = console(), {}
    with on_compile(lambda: screen.print("Compiling kernels. Only the first run waits for this.")):
        detector = Detector.load(options.checkpoint, options.device, options.precision)
        listed = sorted(set(class_indices(options.classes or detector.classes, detector.classes)))
        options.out.mkdir(parents=True, exist_ok=True)
        if early and not early[0].done():
            detector.warm_up()
        reader, threads = detector.reader(*flags), detector.reading_threads
        if early and (reader != early_reader or isinstance(early[0].exception(), BrokenExecutor)):
            early = []

        with progress(screen, len(scans)) as advance:
            rest = reader.ahead(paths[len(early) :], threads, lambda share: advance(0.4 * share))
            results = detector.results(
                chain(early, rest), options.threshold, options.classes, lambda s: advance(0.4 * s)
            )
            planner = Planner(scans)
            places = (partial(planner.place, *scan) for scan in scans)
            savings = (_start_saving(next(results), each, options, helpers) for each in places)
            for done, saving in enumerate(_ahead(savings, queue), 1):
                if saved := _outcome(path := paths[done - 1], saving):
                    counts[str(path)] = saved.counts
                    prefix = f"[{done}/{len(scans)}] " * (len(scans) > 1)
                    screen.print(prefix + saved.report[0], *saved.report[1:], sep="\n")
                advance(0.2, done)

    failures += len(scans) - len(counts)
    if len(scans) > 1 and counts:
        table = save_counts(options.out, counts, [detector.classes[label] for label in listed])
        screen.print(f"Counts of {len(counts)} of {len(counts) + failures} scans: {table}")
    return failures


def _early_reader(checkpoint: str, *flags: Any) -> "Reader | None":
    """The model's, before torch has opened it. None if that will fail, and say why."""
    from safetensors import safe_open

    from sparse_cmr3d.inference.reading import Reader

    path = Path(checkpoint).expanduser()
    if checkpoint == "pretrained":
        path = Path(__file__).parents[1] / "pretrained.safetensors"
    path = path / "model.safetensors" if path.is_dir() else path
    with suppress(Exception), safe_open(path, "np") as file:
        header = upgrade_model(json.loads(file.metadata()["sparse_cmr3d"]), {})[0]
        return Reader.of(header, *flags)
    return None


def _get_ready_to_save() -> None:
    for module in "inference.outputs", "scans.rooms", "reports.page", "reports.inventory":
        import_module(f"sparse_cmr3d.{module}")
    import_module("sparse_cmr3d.reports.canvas").load_fonts()
    import_module("sparse_cmr3d.reports.picture")
    gc.collect(0)


def _start_saving(
    found: "Found | InputError", place: Callable[[], "Place"], options: Namespace, helpers: Executor
) -> Future[Saved]:
    """A file that gave no result takes no name: it may be notes on the scan of that name."""
    if isinstance(found, InputError):
        failed: Future[Saved] = Future()
        failed.set_exception(InputError(str(found)))  # with no traceback to keep the scan alive
        return failed
    by = helpers if found.points < SMALL_SCAN else None
    return submit(by, _save, found, place(), options.cloud, options.labelcloud)


def _save(found: "Found", place: "Place", cloud: bool, labelcloud: bool) -> Saved:
    from sparse_cmr3d.inference.outputs import save_at
    from sparse_cmr3d.reports.inventory import Inventory, rooms_table
    from sparse_cmr3d.reports.tables import counts_table

    assert place.scan is not None
    gc.collect(0)  # the last scan's figures: large, and held by cycles
    first, *others = save_at(found, place, cloud, labelcloud)
    scan, title = found.search.scan, place.scan.name
    facts = plural(scan.read, "point")
    if scan.dropped:
        facts += f" ({scan.dropped:,} more not finite)"
    frame = scan.frame if len(scan.points) >= FEWEST_POINTS else "too few to find anything in"
    report: list[Any] = [printable(f"{place.scan}: {facts}; {frame}", 1000)]
    report.append(counts_table(title, found.counts()) if len(found) else "No objects.")
    if len(found) and found.search.building.room_count > 1:
        inventory = Inventory(found.levelled, found.storeys, found.rooms, found.frame)
        report.append(rooms_table("By room", inventory))
    endings = (
        path.name.removeprefix(first.stem) if path.parent == first.parent else str(path)
        for path in others
    )
    saved = f"Saved {first}, with {', '.join(endings)}"
    if first.stem != place.scan.stem:
        saved += f" (the name {place.scan.stem}.json is not free)"
    return Saved(found.counts(), [*report, printable(saved, 1000)])


def _ahead(futures: Iterable[Future[Saved]], most: int) -> Iterator[Future[Saved]]:
    """The same in turn, with up to ``most`` of them under way."""
    waiting: deque[Future[Saved]] = deque()
    for future in futures:
        waiting.append(future)
        while waiting and (len(waiting) > most or waiting[0].done()):
            yield waiting.popleft()
    yield from waiting


def _outcome(path: Path, saving: Future[Saved]) -> Saved | None:
    try:
        return saving.result()
    except InputError as error:
        complain(error)
    except OSError as error:
        complain(f"{path}: cannot be saved: {error}")
    except (MemoryError, BrokenExecutor):
        complain(f"{path}: out of memory")
    return None
