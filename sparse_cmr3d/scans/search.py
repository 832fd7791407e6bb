"""Choosing up and the scale: geometry proposes, the judge scores, and the prior breaks ties."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from sparse_cmr3d.scans.cloud import Cloud
from sparse_cmr3d.scans.directions import SAME, planes, propose_verticals
from sparse_cmr3d.scans.hypotheses import Hypothesis, Stand
from sparse_cmr3d.scans.priors import NO_BUILDING, Prior
from sparse_cmr3d.structures.frame import FREE, Units, metres, nearest_axis

SURE = 4.0  # log odds at which a usual reading is taken with no look at the others
# A reading with this chance, and these log odds (with the usual up, or with another), settles which
# way is up. If it has the usual units too, no other scale is tried.
UNRIVALLED, PLAUSIBLE, LIKELY = 0.9, 0.5, 2.0
THICKNESS = 0.6, 25.0  # metres: from the lowest part of a room to a tall building
HALL = 4.5  # metres: anything thicker may be a room in feet, which can pass for a bare hall
STEP = 0.02  # between the logs of the scales that are scored
CLOSE = 0.3  # readings whose log scales differ by less are much the same
CONTENDER = 1e-3  # the chance at which a reading earns a closer look
CONTENDERS = 4
VIEWS = 8


class Reading(NamedTuple):
    vertical: np.ndarray  # (3,)
    units: Units
    chance: float = 1.0  # of this and of those that are much the same; the rest is "no building"
    is_estimated: bool = False


def search(cloud: Cloud, prior: Prior) -> list[Reading]:
    """The likeliest first. Most scans are settled by one view."""
    units, scale = prior.usual_units, metres(prior.usual_units)
    hypotheses: list[Hypothesis] = []
    if prior.up and prior.has_scale:
        verticals = propose_verticals(planes(cloud.patches(scale).normals), [prior.up])
        if len(verticals) == 1:
            return [Reading(verticals[0], units)]
    for up in prior.usual_ups * (prior.units != FREE):
        for hypothesis in _try(hypotheses, cloud, scale, [up]):
            is_sure = hypothesis.trials[-1].log_odds(np.log(scale)) > SURE
            if is_sure and (up == prior.usual_ups[0] or not _could_be_feet(cloud, prior)):
                return [Reading(hypothesis.vertical, units)]

    hypotheses.clear()
    _try(hypotheses, cloud, scale, prior.ups)
    best, reading = _rank(hypotheses, prior)[0]
    fits = reading.units == units and not reading.is_estimated
    needed = PLAUSIBLE if nearest_axis(best.vertical) == prior.usual_ups[0] else LIKELY
    is_upright = best.trials[-1].log_odds(np.log(scale)) > needed
    is_upright &= reading.chance > UNRIVALLED and not _could_be_feet(cloud, prior)
    if fits and is_upright:
        return [reading]
    ups = [nearest_axis(best.vertical)] if is_upright else prior.ups
    for rung in [] if prior.has_scale else _ladder(cloud, scale):
        _try(hypotheses, cloud, rung, ups)
    _look_closer(hypotheses, cloud, prior)
    return [reading for _, reading in _rank(hypotheses, prior)]


def _could_be_feet(cloud: Cloud, prior: Prior) -> bool:
    return not prior.has_scale and cloud.thickness * metres(prior.usual_units) > HALL


def _look_closer(hypotheses: list[Hypothesis], cloud: Cloud, prior: Prior) -> None:
    """Judge the best few readings from more views, each at its own scale."""
    looked: list[tuple[Hypothesis, float]] = []
    for _ in range(2 * CONTENDERS):
        ranked = _rank(hypotheses, prior)
        # A second look follows a first that moved the estimate.
        waiting = [
            (hypothesis, metres(reading.units))
            for hypothesis, reading in ranked[:CONTENDERS]
            if reading.chance >= CONTENDER * ranked[0][1].chance
            and not any(
                other is hypothesis and abs(np.log(at / metres(reading.units))) < CLOSE / 3
                for other, at in looked
            )
        ]
        if not waiting:
            break
        looked.append(waiting[0])
        hypothesis, at = waiting[0]
        views = VIEWS * (2 if ranked[0][1].is_estimated else 1)
        hypothesis.add(Stand.along_walls(cloud, at, hypothesis.vertical), views)


def _ladder(cloud: Cloud, usual: float) -> list[float]:
    """The doubles and halves of the usual scale at which the scan could be a building."""
    low, high = np.log2(np.divide(THICKNESS, cloud.thickness * usual))
    return [usual * 2.0**power for power in range(round(low), round(high)) if power]


def _try(
    hypotheses: list[Hypothesis], cloud: Cloud, scale: float, ups: Collection[str]
) -> list[Hypothesis]:
    """Judge each vertical that the surfaces propose at this scale, and add those that are new."""
    tried = []
    for vertical in propose_verticals(planes(cloud.patches(scale).normals), ups):
        hypothesis = next((h for h in hypotheses if h.vertical @ vertical > SAME), None)
        if hypothesis is None:
            hypotheses.append(hypothesis := Hypothesis(vertical))
        hypothesis.add(Stand.along_walls(cloud, scale, vertical))
        tried.append(hypothesis)
    return tried


def _rank(hypotheses: list[Hypothesis], prior: Prior) -> list[tuple[Hypothesis, Reading]]:
    """The posterior, gathered into readings that differ."""
    shares = prior.of_units
    named = [units for units in shares if units != FREE]
    tried = np.log([trial.scale for hypothesis in hypotheses for trial in hypothesis.trials])
    free = np.arange((tried.min() - 1) // STEP, (tried.max() + 1) // STEP) * STEP
    log_scales = np.append(np.log([metres(units) for units in named]), free)
    weights = np.append(
        [shares[units] for units in named], [shares.get(FREE, 0) * STEP] * len(free)
    )
    masses = [
        np.exp(hypothesis.log_odds(log_scales)) * weights * prior.of_vertical(hypothesis.vertical)
        for hypothesis in hypotheses
    ]
    total, ranked = np.sum(masses) + NO_BUILDING, []
    for hypothesis, mass in zip(hypotheses, masses, strict=True):
        for _ in range(2):
            if not mass.any():
                break
            near = np.abs(log_scales - log_scales[mass.argmax()]) < CLOSE
            own, mass = mass * near, mass * ~near
            is_estimated = own[: len(named)].max(initial=0) < own.sum() / 2
            estimate = float(f"{np.exp(own @ log_scales / own.sum()):.3g}")
            units = estimate if is_estimated else named[own[: len(named)].argmax()]
            reading = Reading(hypothesis.vertical, units, own.sum() / total, bool(is_estimated))
            ranked.append((hypothesis, reading))
    return sorted(ranked, key=lambda pair: -pair[1].chance)
