"""Laying out a room of some kind, and what all kinds have in common."""

from sparse_cmr3d.data.rooms.catalog import clutter, fixtures, furniture, seating
from sparse_cmr3d.data.rooms.catalog.parts import Pose
from sparse_cmr3d.data.rooms.layout import building
from sparse_cmr3d.data.rooms.layout import groups as group
from sparse_cmr3d.data.rooms.layout.kinds import BATHROOM, BEDROOM, KINDS, KITCHEN, Kind, some
from sparse_cmr3d.data.rooms.layout.placing import cornered, crowd, hang, loose, row, stand
from sparse_cmr3d.data.rooms.layout.room import Room, Space

ANYWHERE = (
    furniture.cabinet,
    furniture.cabinet,
    furniture.shelf,
    seating.chair,
    seating.sofa,
    furniture.side_table,
    furniture.end_table,
    seating.bench,
    clutter.contraption,
)
AT_HOME = (furniture.dresser, furniture.wardrobe, furniture.bookshelf, seating.ottoman)
AT_WORK = (furniture.file_cabinet, furniture.radiator, furniture.trash_can, clutter.copier)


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
    if space.area > 10 and dice.chance(0.2):
        cornered(space, dice.pick(seating.armchair, furniture.cabinet, furniture.tv_stand))
    kind.furnish(space)
    some(space, (furniture.trash_can, dice(0, 1.1)), (furniture.radiator, 0.1))
    if dice.chance(0.12):
        row(space, furniture.trash_can, 3)
    _furnish_further(space, kind.home)
    size = space.area**0.5 / 4
    for _ in range(dice.count(size * (0.9 if kind.home else 0.35))):
        hang(space, fixtures.picture, 0.95, 1.6)
    for _ in range(dice.count(0.05 if kind.home else 0.6)):
        hang(space, fixtures.board, 0.8, 1.05)
    hung = (fixtures.wall_box, fixtures.wall_box, fixtures.towel, furniture.wall_shelf)
    for _ in range(dice.count(1.5 * mess)):
        hang(space, dice.pick(*hung), 0.7, 1.6)
    crowd(space, dice.count(2.5 * size * mess))
    for _ in range(dice.count(2.8 * size * mess)):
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
            some(annex, (furniture.cabinet, 0.3), (furniture.shelf, 0.3), (seating.chair, 0.3))
    for _ in range(dice.count(0.3 * damage) if roomy else 0):
        building.leave_unscanned(space)
