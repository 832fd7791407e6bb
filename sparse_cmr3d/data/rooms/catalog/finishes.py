"""The colours and patterns that each material comes in."""

from typing import NamedTuple

import numpy as np

from sparse_cmr3d.data.rooms.catalog.parts import Material

# Red, green, blue, and how far each may stray. Above 1, a surface gives light.
SWATCHES = {
    "white": (0.88, 0.87, 0.84, 0.015),
    "cream": (0.84, 0.78, 0.65, 0.02),
    "beige": (0.66, 0.57, 0.44, 0.025),
    "silver": (0.6, 0.6, 0.6, 0.015),
    "gray": (0.36, 0.36, 0.37, 0.02),
    "black": (0.09, 0.09, 0.09, 0.01),
    "oak": (0.68, 0.47, 0.25, 0.025),
    "cherry": (0.45, 0.24, 0.12, 0.025),
    "walnut": (0.22, 0.14, 0.09, 0.015),
    "navy": (0.14, 0.2, 0.36, 0.04),
    "red": (0.5, 0.14, 0.12, 0.04),
    "green": (0.2, 0.33, 0.12, 0.035),
    "pastel": (0.68, 0.69, 0.66, 0.065),
    "muted": (0.38, 0.36, 0.33, 0.065),
    "vivid": (0.48, 0.43, 0.4, 0.25),
    "daylight": (1.5, 1.65, 1.9, 0.05),
    "lamplight": (1.9, 1.55, 1.0, 0.08),
}


class Finish(NamedTuple):
    swatches: str  # one is drawn; a name that is repeated is the more likely
    shared: float = 0.0  # the chance that an object has the colour that the whole room has
    patterned: float = 0.1  # the chance of blotches in a second colour
    speckle: float = 0.08  # the most that small cells differ from each other


FINISHES = {
    Material.ANY: Finish(
        "white white silver gray black black beige oak navy red muted vivid", 0, 0.4, 0.3
    ),
    Material.WALL: Finish(
        "white white white white cream cream beige beige silver pastel pastel muted muted",
        0.9,
        0.02,
        0.05,
    ),
    Material.FLOOR: Finish(
        "gray gray beige beige silver cream oak oak cherry walnut muted navy", 0.75, 0.15, 0.15
    ),
    Material.CEILING: Finish("white white white cream", 0.95, 0.0, 0.03),
    Material.TRIM: Finish(
        "white white white white cream cream silver gray black oak cherry", 0.75, 0.0
    ),
    Material.DOOR: Finish(
        "white white white cream oak oak cherry cherry walnut walnut gray black muted", 0.7, 0.03
    ),
    Material.CASEWORK: Finish(
        "white white cream silver gray black oak oak oak cherry cherry walnut", 0.45, 0.03
    ),
    Material.STONE: Finish("white white cream beige silver gray black oak", 0.85, 0.15, 0.2),
    Material.FABRIC: Finish(
        "black black gray gray navy red beige cream walnut muted muted vivid", 0.25, 0.15
    ),
    Material.LINEN: Finish(
        "white white white cream silver gray navy red pastel pastel muted vivid", 0.3, 0.35
    ),
    Material.PLASTIC: Finish(
        "black black black gray gray silver white white navy navy beige vivid", 0.2
    ),
    Material.APPLIANCE: Finish("white white white cream silver silver gray black", 0.6, 0.2, 0.15),
    Material.WHITE: Finish("white", 0, 0.0, 0.04),
    Material.BLACK: Finish("black", 0, 0.0, 0.05),
    Material.METAL: Finish("silver silver gray", 0.3, 0.3, 0.2),
    Material.SHADE: Finish("white cream cream lamplight lamplight lamplight beige black", 0.5, 0.0),
    Material.LEAF: Finish("green", 0, 0.6, 0.25),
    Material.BOOKS: Finish("white beige gray black navy red muted muted vivid", 0, 0.8, 0.9),
    Material.ART: Finish(
        "white white cream silver beige gray black navy oak pastel pastel muted vivid vivid",
        0,
        0.95,
        0.6,
    ),
    Material.PRINT: Finish("white white white daylight cream gray muted", 0.3, 0.9, 0.5),
    Material.GLASS: Finish(
        "daylight daylight daylight white silver gray black black", 0.9, 0.5, 0.2
    ),
    Material.BLIND: Finish("daylight white white cream silver gray beige", 0.85, 0.05),
}

ODD = 0.15  # the share of things with another material's finish, so that no colour names a class

# The second colour shows in the blotches, which ``cover`` about that share, and below the dado.
PAINT = np.dtype(
    [
        ("first", np.float32, 3),
        ("second", np.float32, 3),
        *((name, np.float32) for name in ("cover", "frequency", "speckle", "dado")),
    ]
)
_ROWS = [FINISHES.get(material, FINISHES[Material.ANY]) for material in Material]
_COUNTS = np.array([len(row.swatches.split()) for row in _ROWS])
_COLORS = np.array([SWATCHES[name] for row in _ROWS for name in row.swatches.split()])
_SHARED, _PATTERNED, _SPECKLE = np.array([row[1:] for row in _ROWS]).T


def choose_paint(materials: np.ndarray, models: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(P,) `PAINT` records for parts. Those of one material and one model of object look alike."""
    count = len(Material)
    pairs, pair = np.unique(models * count + materials, return_inverse=True)
    material = np.concatenate([np.arange(count), pairs % count])  # the room's own come first
    size = len(material)
    odd = (rng.random(size) < ODD) & ~np.isin(material, (Material.WALL, Material.FLOOR))
    odd[:count] = False
    material[odd] = rng.integers(Material.ANY, Material.BLACK, odd.sum())

    def colors() -> np.ndarray:
        swatch = _COLORS[(_COUNTS.cumsum() - _COUNTS)[material] + rng.integers(_COUNTS[material])]
        tinted = swatch[:, :3] + swatch[:, 3:] * rng.standard_normal((size, 3))
        return tinted.clip(0.03) * rng.uniform(0.82, 1.12, (size, 1))

    paint = np.zeros(size, PAINT)
    paint["first"], paint["second"] = colors(), colors()
    paint["cover"] = (rng.random(size) < _PATTERNED[material]) * rng.uniform(0.3, 0.55, size)
    paint["frequency"] = rng.uniform(3, 14, size)
    paint["speckle"] = _SPECKLE[material] * rng.uniform(0.2, 1, size)
    paint["dado"] = -np.inf
    if rng.random() < 0.2:  # tiles or panelling
        paint["dado"][Material.WALL] = rng.uniform(0.75, 1.5)
        paint["second"][Material.WALL] = paint["second"][
            rng.choice((Material.DOOR, Material.STONE))
        ]
    if rng.random() < 0.12:  # doors that are painted with the walls
        paint[[Material.DOOR, Material.TRIM]] = paint[Material.WALL]
    source = np.where(rng.random(size) < _SHARED[material], material, np.arange(size))
    paint = paint[source[count + pair]]
    paint["first"] *= rng.uniform(0.94, 1.06, (len(paint), 1))
    return paint
