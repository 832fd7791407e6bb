import subprocess
import sys

import numpy as np
import pytest
from building_support import (
    block,
    boxes_at,
    plane,
    room,
    scan,
    slab,
    standing,
    walls,
    without,
)
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sparse_cmr3d.scans.building import Building
from sparse_cmr3d.scans.raster import Raster, components
from sparse_cmr3d.scans.storeys import find_storeys


def heights(points):
    return [storey.height for storey in find_storeys(scan(points))]


@pytest.mark.parametrize("ceiling", [True, False])
@pytest.mark.parametrize("thickness", [0.1, 0.15, 0.2, 0.26, 0.45, 1.2])
def test_storeys_are_found_whatever_lies_between_them(ceiling, thickness):
    floors = np.arange(3) * (2.6 + thickness)
    points = scan(*(room(floor=floor, ceiling=ceiling) for floor in floors))
    assert heights(points) == pytest.approx(floors, abs=0.06)


def test_a_facade_does_not_hide_the_storeys_behind_it():
    facade = walls(-0.15, -0.15, 5.15, 4.15, 0, 6)
    assert heights(scan(room(), room(floor=2.9), facade)) == pytest.approx([0, 2.9], abs=0.04)


def test_an_empty_storey_and_a_low_scan_are_storeys():
    empty = scan(slab(0, 0, 5, 4, 3), walls(0, 0, 5, 4, 3, 5.6))
    assert len(heights(scan(room(), empty))) == 2
    assert len(heights(scan(*(room(floor=z, height=1, ceiling=False) for z in (0, 2.8))))) == 2


def test_a_sparse_scan_has_the_same_storeys():
    points = scan(room(), room(floor=3))
    assert heights(np.random.default_rng(0).permutation(points)[::4]) == pytest.approx(
        [0, 3], abs=0.05
    )


def racks():
    """Three rows with decks at 2.2 and 4.4 m, and a load in every other bay."""
    parts = [room(0, 0, 14, 12, height=7)]
    for y in 2, 5.5, 9:
        for x in np.arange(2, 12.1, 2.5):
            parts += [walls(x, y + side, x + 0.1, y + side + 0.1, 0, 5.5) for side in (0, 1)]
        for z in 2.2, 4.4:
            parts.append(slab(2, y, 12, y + 1.1, z))
            parts += [block(x, y, x + 2.2, y + 1.1, z, z + 1.2) for x in (2.2, 7.2)]
    return scan(*parts)


def tray_ceiling():
    lower = without(room(0, 0, 8, 7), 1.5, 1.5, 6.5, 5.5, 2.5)
    return scan(lower, block(1.5, 1.5, 6.5, 5.5, 2.6, 3.5))


def gable():
    slopes = [plane((x, 0, 2.6), (2.5 - x, 0, 2.5), (0, 4, 0)) for x in (0, 5)]
    return scan(room(ceiling=False), *slopes)


def bunk_beds():
    decks = [block(0, 1.5, 2, 3, z - 0.2, z) for z in (0.4, 1.3, 2.1)]
    return scan(room(height=4), *decks, walls(0, 1.5, 2, 3, 2.1, 2.5))


ONE_STOREY = {
    "a tall hall": lambda: room(height=7),
    "a gable": gable,
    "a tray ceiling": tray_ceiling,
    "a suspended ceiling": lambda: scan(room(height=4), slab(0, 0, 5, 4, 2.6)),
    "bunk beds": bunk_beds,
    "racks": racks,
    "a boardroom table": lambda: standing(room(0, 0, 10, 6), 2, 2, 8, 4, 0, 0.75),
    "a large bed in a corner": lambda: standing(room(), 0, 1.6, 2.4, 4, 0, 0.55),
    "no floor": lambda: without(room(), -1, -1, 6, 5, high=0.1),
}


@pytest.mark.parametrize("name", ONE_STOREY)
def test_what_is_no_floor_makes_no_storey_and_no_level(name):
    (storey,) = find_storeys(scan(ONE_STOREY[name]()))
    assert storey.level.max() == 0
    assert np.abs(storey.floor).max() < 0.05


def test_a_gallery_is_a_storey_and_the_hall_beside_it_is_not():
    gallery = standing(slab(0, 0, 4, 6, 3), 1, 1, 2, 3, 3, 4.2)
    railing = plane((4, 0, 3), (0, 6, 0), (0, 0, 1))
    building = Building(scan(room(0, 0, 16, 6, height=6), gallery, railing))
    boxes = boxes_at((2, 4, 0.4), (2, 4, 3.4), (14, 3, 0.4), (15.9, 3, 4))
    assert building.storeys_of(boxes).tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize("rise", [0.35, 0.75, 1.4])
def test_split_levels_share_a_storey_and_keep_their_own_floors(rise):
    halves = [(0, 0), (5.15, rise)]
    points = scan(*(room(x, 0, x + 5, 4, floor=z + up) for x, z in halves for up in (0, 2.9)))
    building = Building(points)
    spots = np.array([(x + 2.5, 2, z + up) for up in (0, 2.9) for x, z in halves])
    assert building.storeys_of(boxes_at(*np.add(spots, (0, 0, 0.2)))).tolist() == [0, 0, 1, 1]
    floors = [storey.floor_under(spots[:2]) for storey in building.storeys]
    np.testing.assert_allclose(np.ravel(floors), spots[:, 2], atol=0.04)


def test_a_bed_against_the_wall_between_two_levels_stays_on_its_own():
    upper = standing(room(5.15, 0, 10, 4, floor=0.9), 5.15, 1.3, 7.4, 3.5, 0.9, 1.4)
    (storey,) = find_storeys(scan(room(), upper))
    assert storey.floor_under(np.array([[5.7, 2.4]])) == pytest.approx(0.9, abs=0.04)


def test_a_worktop_on_a_raised_level_starts_no_storey():
    raised = room(5.15, 0, 10, 4, floor=1.4, ceiling=False)
    raised = scan(without(raised, 5, 2.4, 7.2, 4.1, high=2.3), slab(5.15, 2.4, 7.2, 4, 2.3))
    points = scan(room(ceiling=False), raised, room(floor=3))
    assert heights(points) == pytest.approx([0, 3], abs=0.04)


def test_one_room_needs_no_scipy():
    code = (
        "import sys, numpy as np; from sparse_cmr3d.scans.tiles import cut;"
        "from sparse_cmr3d.scans.building import Building;"
        "points = np.random.default_rng(0).random((9000, 3), 'f4') * np.float32([5, 4, 0.02]);"
        "assert len(cut(points)) == len(Building(points).storeys) == 1;"
        "assert not {'scipy', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_components_agree_with_scipy():
    rng = np.random.default_rng(0)
    for edges in 0, 40, 100, 300:
        first, second = rng.integers(200, size=(2, edges))
        graph = coo_array((np.ones(edges), (first, second)), (200, 200))
        theirs = connected_components(graph, directed=False)[1]
        lowest = np.unique(theirs, return_index=True)[1]
        np.testing.assert_array_equal(components(200, first, second), lowest[theirs])


def test_a_raster_spends_nothing_on_the_space_between_buildings():
    points = np.random.default_rng(0).random((500, 2)) + np.repeat([[0], [5000]], 250, 0)
    raster = Raster.over(points, 0.1, margin=2)
    assert raster.shape == (28, 28)
    centers = raster.positions(np.ones(raster.shape, bool))[raster.index(points)]
    assert np.abs(centers - points).max() <= 0.05
