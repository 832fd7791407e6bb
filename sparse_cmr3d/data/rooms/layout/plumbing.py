"""Fitted kitchens and bathrooms."""

from dataclasses import replace

from sparse_cmr3d.data.rooms.catalog import clutter, fixtures, furniture, household, seating
from sparse_cmr3d.data.rooms.catalog.parts import QUARTER, Material, Pose, Shape, spread
from sparse_cmr3d.data.rooms.layout.placing import stand, strew
from sparse_cmr3d.data.rooms.layout.room import Space


class _Run:
    """Fitted units of one make. Round a corner, they may count as the same objects."""

    def __init__(self, space: Space) -> None:
        self.space, self.room, self.rng = space, space.room, space.rng
        self.depth, self.top = self.rng(0.6, 0.68), self.rng(0.86, 0.94)
        self.upper, self.rise = self.rng(1.3, 1.5), self.rng(0.6, 1.1)
        self.has_cupboards, self.boxed_in = self.rng.chance(0.8), self.rng.chance(0.3)
        self.joined: dict[str, int] = {}

    def _put(self, tier: str, shape: Shape, pose: Pose) -> None:
        self.joined[tier] = self.room.put(shape, pose, self.joined.get(tier))

    def base(self, pose: Pose, width: float, sink: bool) -> None:
        """Cabinets under a worktop."""
        room, rng, depth = self.room, self.rng, self.depth
        units = furniture.base_units(rng, width, depth - 0.04, self.top - 0.04)
        self._put("base", units, pose.at(y=0.02))
        worktop, surface = fixtures.worktop(rng, width, depth), pose.at(z=self.top)
        if width < 0.9 and rng.chance(0.8):
            room.put(replace(worktop, label=None), surface)
        else:
            self._put("worktop", room.vary(worktop, fitted=True), surface)
        strew(room, worktop, surface.at(y=0.08), 3.5)
        for _ in range(rng.count(0.4 * width)):
            room.put(clutter.appliance(rng), surface.at(rng.around(width / 2 - 0.2), 0.08))
        if rng.chance(0.25 * room.mess):
            room.put(clutter.dishes(rng), surface.at(rng.around(width / 2 - 0.2)))
        if sink and width > 0.95:
            place = surface.at(rng.around(width / 2 - 0.47))
            _lean_over(self.space, fixtures.inset_sink(rng, True), place)

    def cupboards(self, pose: Pose, width: float, z: float) -> None:
        """Over the base units that would stand at ``pose``."""
        height = min(self.upper + self.rise, self.room.height) - z
        if self.has_cupboards and height > 0.2:
            units = furniture.carcass(self.rng, "cabinet", width, self.depth - 0.3, height)
            if width > 1.2 and height > 0.6 and self.rng.chance(0.4):
                units = self._stepped(units)
            self._put("cupboards", units, pose.at(y=0.15, z=z))
            if self.boxed_in and (gap := self.room.height - z - height) > 0.05:
                soffit = Shape(None, width, units.depth + 0.06, gap).slab(z + height, gap)
                self.room.put(soffit.made_of(Material.WALL), pose.at(y=0.12))

    def _stepped(self, units: Shape) -> Shape:
        """Shorter at one end: over a sink, or over a shelf for the microwave."""
        rng, width, height = self.rng, units.width, units.height
        short, rise, side = rng(0.55, 0.6 * width), rng(0.3, height - 0.25), rng.pick(-1, 1)
        shape, x = Shape("cabinet", width, units.depth, height), side * (width - short) / 2
        shape.box(-side * short / 2, 0, 0, width - short, units.depth, height)
        shape.box(x, 0, rise, short, units.depth, height - rise)
        if rng.chance(0.5):
            shape.box(x, -0.06, 0, short, units.depth + 0.12, 0.03)
            shape.box(x, -0.03, 0.03, 0.48, 0.36, 0.26, material=Material.APPLIANCE)
        return shape

    def dishwasher(self, pose: Pose) -> None:
        front = Shape(None, 0.6, self.depth, self.top).slab(0.05, self.top - 0.09)
        front.made_of(Material.APPLIANCE).slab(self.top - 0.04, 0.04, material=Material.STONE)
        self.room.put(front, pose)

    def cooker(self, pose: Pose, stove: Shape) -> None:
        self.room.put(stove, pose.at(y=(self.depth - stove.depth) / 2))
        hood = Shape(None, stove.width, 0.46, 0.4).slab(0, self.rng(0.12, 0.42))
        self.room.put(
            hood.made_of(Material.APPLIANCE),
            pose.at(y=self.depth / 2 - 0.23, z=self.upper + self.rng(-0.02, 0.1)),
        )
        self.joined.pop("base", None)
        if self.rng.chance(0.35):
            self.joined.pop("worktop", None)


def _lean_over(space: Space, basin: Shape, pose: Pose) -> None:
    """Put in a basin, which whoever scans will probably step up to."""
    space.room.put(basin, pose)
    if space.rng.chance(0.8):
        spot = pose.at(space.rng.around(0.3), -basin.depth / 2 - space.rng(0.15, 0.4))
        space.sights.append((spot, pose._replace(z=0.3)))


def kitchen_run(space: Space, sink: bool = True, appliances: bool = True) -> None:
    """Units along a wall, from a refrigerator past a stove, and perhaps round the corner."""
    room, rng, run = space.room, space.rng, _Run(space)
    length = min(rng(1.9, 4.6), max(space.width, space.depth))
    while not (pose := space.by_wall(length, run.depth, 2.2, clear=0.7)):
        if (length := length - 0.45) < 0.9:
            return
    way, left = (1 if space.holds(pose.at(length / 2 + 0.4)) else -1), length

    def take(width: float) -> Pose:
        nonlocal left
        left -= width
        return pose.at(way * (left + width / 2 - length / 2))

    if appliances and left > 2.0 and rng.chance(0.6):
        fridge = room.vary(furniture.refrigerator(rng))
        place = take(min(fridge.width, 1.0) + 0.05)
        room.put(fridge, place.at(y=(run.depth - fridge.depth) / 2 - 0.04))
        if fridge.height < 1.8 and rng.chance(0.65):
            run.cupboards(place, fridge.width, 1.85)
        strew(room, fridge, place, 2)
        if rng.chance(0.4):  # in a niche
            sides = Shape(None, fridge.width, run.depth, 2.2)
            sides.pair(fridge.width / 2 + 0.04, 0, 0, 0.04, run.depth, 2.2)
            room.put(sides.made_of(rng.pick(Material.WALL, Material.CASEWORK)), place)
    elif left > 1.5 and rng.chance(0.45):  # it ends at a short wall, which hides its side
        stub = Shape(None, 0.1, run.depth + 0.06, room.height).slab(0, room.height)
        room.put(stub.made_of(Material.WALL), take(0.1).at(y=-0.03))
    if left > 2.0 and rng.chance(0.25):
        larder = furniture.carcass(
            rng, "cabinet", rng(0.45, min(left - 1.2, 1.2)), run.depth, rng(1.9, 2.35)
        )
        room.put(larder, take(larder.width))
    run.cupboards(pose.at(way * (left - length) / 2), left, run.upper)
    if appliances and left > 1.5 and rng.chance(0.85):
        if left > 2.2 and rng.chance(0.7):
            width = rng(0.35, min(left - 1.8, 1.0))
            run.base(take(width), width, sink=False)
        stove = room.vary(household.stove(rng), fitted=True)
        run.cooker(take(stove.width), stove)
    if left > 1.8 and rng.chance(0.08):
        washer = household.washer(rng, loads_from_top=0)
        room.put(washer, take(washer.width + 0.02))
    elif left > 1.8 and appliances and rng.chance(0.3):
        run.dishwasher(take(0.6))
    width = left
    run.base(take(width), width, sink)

    wing = rng(0.7, 2.2)
    corner = pose.at(way * (run.depth - length) / 2, -(run.depth + wing) / 2, yaw=way * QUARTER)
    if rng.chance(0.5):
        space.walkways.pop()
        if space.claim(corner, wing, run.depth, 2.2):
            run.joined = {tier: whole for tier, whole in run.joined.items() if rng.chance(0.6)}
            run.base(corner, wing, sink=False)
            if not space.holds(corner.at(y=run.depth / 2 + 0.3)):
                run.cupboards(corner, wing, run.upper)
        space.keep_clear(pose.at(y=-run.depth / 2 - 0.35), length, 0.7)


def island(space: Space) -> None:
    """Or a reception desk."""
    room, rng = space.room, space.rng
    run, width = _Run(space), rng(1.1, 2.6)
    run.depth, run.top = rng(0.6, 0.95), rng(0.88, 1.1)
    if pose := space.in_open(width + 0.3, run.depth + 0.7, run.top, askew=0):
        run.base(pose, width, sink=rng.chance(0.2))
        stool = room.vary(seating.stool(rng))
        for x in spread(width, rng.pick(0, 0, 2, 3)):
            room.put(stool, pose.at(x, run.depth / 2 + 0.25))


def washing(space: Space, basins: int = 1) -> None:
    """Wash basins, on the wall or in a vanity, under a mirror."""
    room, rng = space.room, space.rng
    if rng.chance(0.35):
        sink = room.vary(fixtures.wall_sink(rng))
        width, depth = basins * (sink.width + 0.1), sink.depth
        if not (pose := space.by_wall(width, depth, 1.9, clear=0.25)):
            return
        for x in spread(width, basins):
            _lean_over(space, sink, pose.at(x))
    else:
        width, depth, top = basins * rng.skewed(0.62, 1.5), rng(0.5, 0.6), rng(0.78, 0.9)
        if not (pose := space.by_wall(width, depth, 1.9, clear=0.25)):
            return
        worktop = fixtures.worktop(rng, width, depth)
        if rng.chance(0.9 if basins == 1 else 0.3):
            vanity = furniture.base_units(rng, width, depth - 0.03, top - 0.04)
            if width < 1.2 or rng.chance(0.7):
                vanity.parts += [part._replace(z=part.z + top) for part in worktop.parts]
                worktop.parts = []
            room.put(vanity, pose)
        room.put(worktop, pose.at(z=top))
        strew(room, worktop, pose.at(z=top), 3)
        sink = fixtures.inset_sink(rng, False)
        for x in spread(width, basins):
            _lean_over(space, sink, pose.at(x, z=top))
    if rng.chance(0.8):
        mirror = fixtures.mirror(rng)
        room.put(mirror, pose.at(y=(depth - mirror.depth) / 2, z=rng(1.0, 1.2)))


def bathing(space: Space) -> None:
    """A bathtub or a shower tray, usually behind a curtain."""
    room, rng = space.room, space.rng
    side = int(space.depth < space.width)
    width = space.length(side) if space.length(side) < 1.75 else rng(1.35, 1.7)
    if rng.chance(0.78):
        tub = room.vary(fixtures.bathtub(rng, width - 0.02), fitted=True)
    else:
        width = rng(0.8, 1.2)
        tub = Shape(None, width, 0.85, 0.12).basin((0, 0, 0), (width, 0.85, 0.12), 0.06, 0.09, 0, 1)
        tub.made_of(Material.WHITE)
    if not (pose := space.by_wall(width, tub.depth, 2.0, side=side + rng.pick(0, 2))):
        return
    _lean_over(space, tub, pose)
    for end in (-1, 1):
        place = pose.at(end * (width / 2 + 0.05))
        if rng.chance(0.6) and space.claim(place, 0.1, tub.depth, room.height):
            room.put(
                Shape(None, 0.1, tub.depth, room.height).slab(
                    0, room.height, material=Material.WALL
                ),
                place,
            )
    if rng.chance(0.88):
        rail, front = rng(1.85, 2.1), pose.at(y=-tub.depth / 2 + rng(-0.06, 0.08))
        drawn, low = (
            min(rng.pick(rng(0.25, 0.55), rng.skewed(0.3, 1.6)), width),
            rng.skewed(0.02, 0.35),
        )
        curtain = room.vary(fixtures.curtain(rng, "shower curtain", drawn, rail - low), True)
        room.put(curtain, front.at(rng.pick(-1, 1) * (width - drawn) / 2, z=low))
        room.put(Shape(None, width, 0.035, 0.035).slab(0, 0.035), front.at(z=rail))


def lavatory(space: Space) -> None:
    if placed := stand(space, fixtures.toilet):
        shape, pose = placed
        space.keep_clear(pose.at(y=-0.15), shape.width + 0.1, shape.depth + 0.3)


def stalls(space: Space) -> None:
    """A public toilet's row of cubicles."""
    room, rng = space.room, space.rng
    pitch, depth, toilet = rng(0.85, 1.15), rng(1.3, 1.6), room.vary(fixtures.toilet(rng))
    for count in range(rng.randint(1, 4), 0, -1):
        if pose := space.by_wall(count * pitch, depth, 0.9, clear=0.6):
            space.walkways.append(space.taken.pop())
            break
    else:
        return
    low, height = rng(0.15, 0.3), rng(1.5, 1.8)
    panel = Shape(None, 0.04, depth, height).slab(low, height, material=Material.DOOR)
    leaf = rng(0.58, pitch - 0.15)
    post = Shape(None, pitch - leaf - 0.1, 0.04, height)
    post.slab(0, low + height, material=Material.DOOR)
    room.put(panel, pose.at(-count * pitch / 2))
    for x in spread(count * pitch, count):
        room.put(toilet, pose.at(x, (depth - toilet.depth) / 2))
        room.put(panel, pose.at(x + pitch / 2))
        room.put(fixtures.wall_box(rng), pose.at(x + pitch / 2 - 0.08, 0, 0.6, -QUARTER))
        swing = rng.pick(-1, 1) * rng.pick(0, rng(0.1, 1.1), rng(1.1, 1.55), rng(1.1, 1.55))
        hinge = pose.at(x - pitch / 2 + 0.08, -depth / 2, low, swing)
        room.put(fixtures.door_leaf(rng, leaf, height), hinge.at(leaf / 2))
        room.put(post, pose.at(x + (pitch - post.width) / 2, -depth / 2))
        space.sights.append(
            (pose.at(x, -depth / 2 - 0.8 * (abs(swing) < 1)), pose.at(x, depth / 2))
        )
