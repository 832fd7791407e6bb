"""The kinds of object in the simulated rooms, and what each set of classes calls them."""

from typing import Literal, NamedTuple

from sparse_cmr3d.data.rooms.catalog.parts import Material

ClassSet = Literal["scannet", "all"]
OTHER = "otherfurniture"


class ObjectClass(NamedTuple):
    all: str | None  # None: it gets no box
    scannet: str | None
    material: Material  # of its parts, unless they name their own


# The order of the rows is that of the classes, and so of a model's outputs.
OBJECTS = {
    "cabinet": ObjectClass("cabinet", "cabinet", Material.CASEWORK),
    "bed": ObjectClass("bed", "bed", Material.LINEN),
    "chair": ObjectClass("chair", "chair", Material.FABRIC),
    "sofa": ObjectClass("sofa", "sofa", Material.FABRIC),
    "table": ObjectClass("table", "table", Material.CASEWORK),
    "door": ObjectClass("door", "door", Material.DOOR),
    "window": ObjectClass("window", "window", Material.TRIM),
    "bookshelf": ObjectClass("bookshelf", "bookshelf", Material.CASEWORK),
    "picture": ObjectClass("picture", "picture", Material.ART),
    "counter": ObjectClass("counter", "counter", Material.STONE),
    "desk": ObjectClass("desk", "desk", Material.CASEWORK),
    "curtain": ObjectClass("curtain", "curtain", Material.FABRIC),
    "refrigerator": ObjectClass("refrigerator", "refrigerator", Material.APPLIANCE),
    "shower curtain": ObjectClass("shower curtain", "shower curtain", Material.LINEN),
    "toilet": ObjectClass("toilet", "toilet", Material.WHITE),
    "sink": ObjectClass("sink", "sink", Material.WHITE),
    "bathtub": ObjectClass("bathtub", "bathtub", Material.WHITE),
    "television": ObjectClass("television", None, Material.BLACK),
    "bin": ObjectClass("bin", OTHER, Material.PLASTIC),
    "lamp": ObjectClass("lamp", None, Material.SHADE),
    "radiator": ObjectClass("radiator", OTHER, Material.TRIM),
    "whiteboard": ObjectClass("whiteboard", None, Material.WHITE),
    "stool": ObjectClass("stool", None, Material.CASEWORK),
    "night stand": ObjectClass("night stand", None, Material.CASEWORK),
    "dresser": ObjectClass("dresser", None, Material.CASEWORK),
    "shelf": ObjectClass("shelf", None, Material.CASEWORK),
    "pillow": ObjectClass("pillow", None, Material.LINEN),
    "plant": ObjectClass("plant", None, Material.LEAF),
    "stove": ObjectClass("stove", None, Material.APPLIANCE),
    "washing machine": ObjectClass("washing machine", OTHER, Material.WHITE),
    "wardrobe": ObjectClass("cabinet", OTHER, Material.CASEWORK),
    "tv stand": ObjectClass("cabinet", OTHER, Material.CASEWORK),
    "ottoman": ObjectClass("stool", OTHER, Material.FABRIC),
    OTHER: ObjectClass(None, OTHER, Material.CASEWORK),  # benches, pianos, water coolers
}


def class_names(class_set: ClassSet) -> tuple[str, ...]:
    names = (getattr(row, class_set) for row in OBJECTS.values())
    return tuple(dict.fromkeys(filter(None, names)))


def class_indices(class_set: ClassSet) -> dict[str, int]:
    """For each kind of object that gets a box, its place in `class_names`."""
    names = class_names(class_set)
    called = {kind: getattr(row, class_set) for kind, row in OBJECTS.items()}
    return {kind: names.index(name) for kind, name in called.items() if name}
