"""Running the suites of a plan, and reporting on each."""

import json
from dataclasses import asdict
from typing import Any

from sparse_cmr3d.bench import models, operators, plots, scaling, tables
from sparse_cmr3d.bench.measure import hardware
from sparse_cmr3d.bench.plan import Plan
from sparse_cmr3d.config.compose import plain
from sparse_cmr3d.reports.canvas import save_png
from sparse_cmr3d.reports.console import console
from sparse_cmr3d.reports.style import plural, printable
from sparse_cmr3d.runtime.files import Taken, locked, replacing

SUITES: dict[str, Any] = {
    "models": (models.run, tables.models, plots.models),
    "operators": (operators.run, tables.operators, plots.operators),
    "scaling": (scaling.run, tables.scaling, plots.scaling),
}


def run_suites(plan: Plan) -> bool:
    """Print each suite's table, and save its JSON and plot. False if any answers disagreed."""
    with locked(plan.out):
        for name in (f"{suite}.{kind}" for suite in plan.suites for kind in ("json", "png")):
            if (plan.out / name).exists():  # no timing can be made again
                raise Taken(f"{plan.out / name} holds an earlier result: name another out=")
        return _run_suites(plan)


def _run_suites(plan: Plan) -> bool:
    screen, machine, agreed = console(), hardware(plan.device), True
    chips = " and ".join(filter(None, [machine["gpu"], machine["cpu"]]))
    caption = (
        f"Data: {printable(plan.scenes.description)}\n"
        f"On: {plan.device}; {chips}, {plural(machine['threads'], 'thread')}; "
        f"torch {machine['torch']}"
    )
    screen.print(caption)
    for suite in plan.suites:
        run, table, plot = SUITES[suite]
        results = run(plan, lambda step: screen.print(f"Timing {step}", style="dim"))
        screen.print(table(results))
        record = {
            "suite": suite,
            "data": plan.scenes.description,
            "hardware": machine,
            "settings": plain(plan.settings) | plan.axes | {"suite": list(plan.suites)},
            "results": [asdict(result) for result in results],
        }
        with replacing(plan.out / f"{suite}.json") as partial:
            partial.write_text(json.dumps(record, indent=1) + "\n")
        save_png(plan.out / f"{suite}.png", plot(results, caption))
        screen.print(f"Saved {plan.out / suite}.json and .png")
        agreed &= suite != "operators" or all(row.median_ms for row in results)
    return agreed
