"""The classes of the public benchmarks, in the order that their published models use."""

from collections.abc import Sequence

from sparse_cmr3d.structures.names import find_class

SCANNET_NYU40 = {
    "cabinet": 3,
    "bed": 4,
    "chair": 5,
    "sofa": 6,
    "table": 7,
    "door": 8,
    "window": 9,
    "bookshelf": 10,
    "picture": 11,
    "counter": 12,
    "desk": 14,
    "curtain": 16,
    "refrigerator": 24,
    "shower curtain": 28,
    "toilet": 33,
    "sink": 34,
    "bathtub": 36,
    "otherfurniture": 39,
}
SCANNET_CLASSES = tuple(SCANNET_NYU40)

SUNRGBD_CLASSES = (
    "bed",
    "table",
    "sofa",
    "chair",
    "toilet",
    "desk",
    "dresser",
    "night_stand",
    "bookshelf",
    "bathtub",
)

# What ScanNet calls other classes: the built-in model's, then VoteNet's and mmdetection3d's.
AS_SCANNET = {
    "bin": "otherfurniture",
    "radiator": "otherfurniture",
    "washing machine": "otherfurniture",
    "garbagebin": "otherfurniture",
    "showercurtrain": "shower curtain",
}


def match_classes(names: Sequence[str], classes: Sequence[str]) -> list[int | None]:
    """Which of ``classes`` each name is: by `find_class`, or else by `AS_SCANNET`."""
    matches = []
    for name in names:
        label, alias = find_class(name, classes), find_class(name, list(AS_SCANNET))
        if label is None and alias is not None:
            label = find_class(list(AS_SCANNET.values())[alias], classes)
        matches.append(label)
    return matches
