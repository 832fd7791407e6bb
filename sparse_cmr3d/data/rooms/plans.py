"""The kinds of room, how often each comes up, and what goes into it."""

from collections.abc import Callable
from typing import NamedTuple

from sparse_cmr3d.data.rooms import building, clutter, fixtures, furniture, plumbing, seating
from sparse_cmr3d.data.rooms import groups as group
from sparse_cmr3d.data.rooms.groups import Maker, hang, loose, row, stand
from sparse_cmr3d.data.rooms.parts import Dice, Pose, Shape
from sparse_cmr3d.data.rooms.room import Room, Space


def _some(space: Space, *makers: tuple[Maker, float]) -> None:
    """Stand each kind of piece by a wall, about so many times in a room of common size."""
    scale = max(space.area / 13, 1) ** 0.5
    for make, mean in makers:
        for _ in range(int(mean * scale + space.dice.random())):
            stand(space, make)


def _side_table(dice: Dice) -> Shape:
    return furniture.table(dice, dice(0.8, 1.9), dice(0.42, 0.8), dice(0.7, 0.92))


def _beds(space: Space) -> None:
    group.sleeping(space, 2 if space.area > 14 and space.dice.chance(0.5) else 1)


def bedroom(space: Space) -> None:
    dice = space.dice
    if dice.chance(0.4):
        building.closet(space)
    if dice.chance(0.7):
        group.workplaces(space, dice.pick(1, 1, 2))
    if dice.chance(0.4):
        group.watching(space)
    _some(space, (furniture.dresser, 0.6), (furniture.wardrobe, 0.4), (furniture.cabinet, 0.2))
    _some(space, (furniture.bookshelf, 0.3), (seating.chair, 0.4), (furniture.shelf, 0.25))
    _some(
        space,
        (furniture.end_table, 0.25),
        (seating.sofa, 0.1),
        (furniture.spare_refrigerator, 0.15),
    )


def living_room(space: Space) -> None:
    dice = space.dice
    group.lounging(space)
    if dice.chance(0.7):
        group.watching(space)
    if dice.chance(0.4):
        group.dining(space)
    if dice.chance(0.2):
        group.workplaces(space)
    _some(space, (furniture.bookshelf, 0.5), (furniture.cabinet, 0.4), (seating.chair, 0.5))
    _some(space, (_side_table, 0.25), (furniture.shelf, 0.3), (furniture.piano, 0.08))
    _some(space, (seating.ottoman, 0.2))


def lounge(space: Space) -> None:
    dice = space.dice
    for _ in range(dice.pick(0, 1, 1, 2)):
        group.lounging(space)
    group.dining(space, dice.count(space.area / 20))
    if dice.chance(0.6):
        row(space, dice.pick(seating.armchair, seating.side_chair), 5)
    if dice.chance(0.15):
        plumbing.island(space)
    _some(space, (furniture.end_table, 0.8), (seating.bench, 0.2), (seating.armchair, 0.8))
    _some(space, (seating.ottoman, 0.3), (furniture.water_cooler, 0.1), (clutter.stairs, 0.06))


def kitchen(space: Space) -> None:
    dice, before = space.dice, len(space.room.items)
    plumbing.kitchen_run(space)
    if dice.chance(0.6):
        plumbing.kitchen_run(space, sink=False, appliances=dice.chance(0.4))
    if all(item.label != "refrigerator" for item in space.room.items[before:]):
        _some(space, (furniture.refrigerator, 0.95))
    if dice.chance(0.25):
        plumbing.island(space)
    if dice.chance(0.55):
        group.dining(space)
    _some(space, (furniture.trash_can, 0.7), (furniture.shelf, 0.2), (furniture.cabinet, 0.2))


def _bath(space: Space) -> None:
    if space.dice.chance(0.92):
        plumbing.bathing(space)
    plumbing.washing(space)
    plumbing.lavatory(space)


def bathroom(space: Space) -> None:
    for _ in range(space.dice.count(1.5)):
        hang(space, fixtures.towel, 0.6, 1.2)


def restroom(space: Space) -> None:
    (plumbing.stalls if space.dice.chance(0.7) else plumbing.lavatory)(space)
    plumbing.washing(space, space.dice.pick(1, 2, 2, 3))
    _some(space, (furniture.trash_can, 0.7))


def office(space: Space) -> None:
    dice = space.dice
    group.workplaces(space, 1 + dice.count(space.area / 14))
    if dice.chance(0.3):
        group.dining(space)
    _some(space, (furniture.file_cabinet, 1.0), (furniture.cabinet, 0.5), (seating.chair, 0.7))
    _some(space, (furniture.bookshelf, 0.7), (furniture.shelf, 0.3), (_side_table, 0.4))
    if dice.chance(0.25):
        row(space, dice.pick(furniture.file_cabinet, furniture.bookshelf, furniture.cabinet), 3)
    for _ in range(dice.count(0.25)):
        hang(space, furniture.wall_cabinet, 1.25, 1.6)
    _some(
        space, (seating.sofa, 0.12), (furniture.trash_can, 0.5), (furniture.spare_refrigerator, 0.1)
    )
    for _ in range(dice.count(0.6)):
        loose(space, seating.office_chair)


def meeting_room(space: Space) -> None:
    group.meeting(space)
    if space.dice.chance(0.35):
        row(space, seating.side_chair, 6)
    if space.dice.chance(0.4):
        hang(space, fixtures.television, 1.0, 1.4)
    _some(space, (furniture.cabinet, 0.3), (_side_table, 0.3))


def classroom(space: Space) -> None:
    if space.dice.chance(0.65):
        group.ranks(space)
    else:
        group.dining(space, 2 + int(space.area / 18))
    _some(space, (furniture.cabinet, 0.4), (_side_table, 0.5), (seating.side_chair, 0.7))


def library(space: Space) -> None:
    dice = space.dice
    if dice.chance(0.6):
        group.stacks(space)
    for _ in range(dice.randint(1, 3)):
        stand(space, lambda dice: furniture.bookshelf(dice, dice(0.9, 4.0)))
    group.dining(space, dice.count(1))
    _some(space, (seating.armchair, 0.7))


def hallway(space: Space) -> None:
    for _ in range(space.dice.count(1.5)):
        building.door(space)
    if space.dice.chance(0.3):
        row(space, seating.chair, 4)
    _some(space, (seating.bench, 0.3), (_side_table, 0.3), (furniture.cabinet, 0.2))
    _some(space, (clutter.stairs, 0.2))


def utility_room(space: Space) -> None:
    dice = space.dice
    if dice.chance(0.35):
        row(space, furniture.washer, 5)
    else:
        _some(space, (clutter.copier, 1.2), (furniture.file_cabinet, 0.4))
    if dice.chance(0.55):
        plumbing.kitchen_run(space, sink=dice.chance(0.35), appliances=False)
    if dice.chance(0.4):
        row(space, furniture.trash_can, 3)
    _some(space, (furniture.shelf, 0.9), (furniture.cabinet, 0.5), (_side_table, 0.5))


def studio(space: Space) -> None:
    kitchen(space)
    if space.dice.chance(0.6):
        group.sleeping(space)
    living_room(space)


class Kind(NamedTuple):
    furnish: Callable[[Space], None]
    share: float
    width: tuple[float, float]
    depth: tuple[float, float]
    home: bool  # homes have curtains and pictures, other rooms boards and bins
    windows: float  # the chance of having any
    first: Callable[[Space], None] | None = None  # what must fit, so goes in before the doors


ANYWHERE = (
    furniture.cabinet,
    furniture.cabinet,
    furniture.shelf,
    seating.chair,
    seating.sofa,
    _side_table,
    furniture.end_table,
    seating.bench,
    clutter.contraption,
)
AT_HOME = (furniture.dresser, furniture.wardrobe, furniture.bookshelf, seating.ottoman)
AT_WORK = (furniture.file_cabinet, furniture.radiator, furniture.trash_can, clutter.copier)

BATHROOM = Kind(bathroom, 12, (2.2, 3.5), (1.5, 2.4), True, 0.15, _bath)
KITCHEN = Kind(kitchen, 8, (2.8, 5.5), (2.2, 4.2), True, 0.4)
BEDROOM = Kind(bedroom, 17, (3.3, 6.2), (2.8, 4.4), True, 0.85, _beds)
KINDS = (
    BATHROOM,
    KITCHEN,
    BEDROOM,
    Kind(living_room, 11, (3.8, 7.2), (3.2, 5.2), True, 0.7),
    Kind(studio, 4, (5.5, 8.5), (4.2, 7.0), True, 0.8),
    Kind(lounge, 9, (4.2, 9.5), (2.8, 6.2), False, 0.55),
    Kind(office, 13, (3.2, 7.5), (2.6, 5.5), False, 0.55),
    Kind(meeting_room, 8, (3.6, 8.0), (3.0, 5.2), False, 0.5),
    Kind(classroom, 5, (5.0, 9.0), (4.5, 7.5), False, 0.6),
    Kind(library, 3, (4.5, 9.0), (3.8, 6.5), False, 0.4),
    Kind(restroom, 4, (2.6, 6.0), (2.2, 4.0), False, 0.1),
    Kind(hallway, 3, (4.5, 11.0), (1.5, 3.0), False, 0.25),
    Kind(utility_room, 6, (2.6, 6.0), (2.0, 4.2), False, 0.2),
)


def _furnish_further(space: Space, home: bool) -> None:
    """Rooms hold what their kind does not foretell, and few are left half empty."""
    dice = space.dice
    wanted = space.area * dice(0.15, 0.55)
    for _ in range(int(space.area / 4) - 1):
        if space.covered() > wanted:
            return
        if dice.chance(0.35):
            dice.pick(group.lounging, group.lounging, group.dining, group.workplaces)(space)
        else:
            stand(space, dice.choice(ANYWHERE + (AT_HOME if home else AT_WORK)))


def _fill(space: Space, kind: Kind) -> None:
    dice, mess = space.dice, space.room.mess
    if dice.chance(kind.windows):
        for _ in range(dice.pick(1, 1, 2, 2)):
            building.windows(space, curtains=0.42 if kind.home else 0.08)
    kind.furnish(space)
    _some(space, (furniture.trash_can, dice(0, 1.2)), (furniture.radiator, 0.1))
    _furnish_further(space, kind.home)
    size = space.area**0.5 / 4
    for _ in range(dice.count(size * (0.9 if kind.home else 0.35))):
        hang(space, fixtures.picture, 0.95, 1.6)
    for _ in range(dice.count(0.05 if kind.home else 0.6)):
        hang(space, fixtures.board, 0.8, 1.05)
    hung = (fixtures.wall_box, fixtures.wall_box, fixtures.towel, furniture.wall_shelf)
    for _ in range(dice.count(1.5 * mess)):
        hang(space, dice.pick(*hung), 0.7, 1.6)
    for _ in range(dice.count(3.6 * size * mess)):
        (stand if dice.chance(0.75) else loose)(space, clutter.floor_thing)
    if dice.chance(0.08 * mess):
        loose(space, seating.stool)


def furnish(room: Room, damage: float, max_area: float) -> None:
    """Draw a kind of room, build it with whatever adjoins it, and fill it."""
    dice = room.dice
    kind = dice.choices(KINDS, [kind.share for kind in KINDS])[0]
    width, depth = dice(*kind.width), dice(*kind.depth)
    shrink = min(max_area / (width * depth), 1) ** 0.5
    space = building.enclose(room, Pose(0, 0), width * shrink, max(depth * shrink, 1.5))
    roomy = space.area > 9
    if roomy and dice.chance(0.08):
        building.slanted_corner(space)
    if kind.first:
        kind.first(space)
    adjoining = []
    if roomy and space.area + 5 < max_area and dice.chance(0.3):
        nook = building.alcove(space, dice(1.1, 3.0), dice(0.7, 2.5))
        if nook and dice.chance(0.7):
            building.door(nook)
        if nook and nook.area > 4:
            adjoining.append((nook, KITCHEN if kind.home and dice.chance(0.3) else None))
    if kind.home and 16 < space.area < max_area - 10 and dice.chance(0.2):
        other = dice.pick(BATHROOM, BATHROOM, BEDROOM, KITCHEN)
        if behind := building.door(space, (dice(*other.width), dice(*other.depth))):
            adjoining.append((behind, other))
    for _ in range(dice.pick(0, 1, 1, 1, 1, 2, 2, 3) if roomy else 1):
        building.door(space)
    for _ in range(dice.count(0.7 if roomy else 0.15)):
        building.pier(space)
    _fill(space, kind)
    for annex, use in adjoining:
        if use:
            if use.first:
                use.first(annex)
            _fill(annex, use)
        else:
            _some(annex, (furniture.cabinet, 0.3), (furniture.shelf, 0.3), (seating.chair, 0.3))
    for _ in range(dice.count(0.3 * damage) if roomy else 0):
        building.leave_unscanned(space)
