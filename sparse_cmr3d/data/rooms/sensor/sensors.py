"""The kinds of scanner, and how they differ."""

from typing import Literal, NamedTuple

Sensors = Literal["handheld", "phone", "video", "laser", "frame", "all"]
Range = tuple[float, float]

SHARES = {"handheld": 55, "phone": 18, "video": 8, "laser": 10, "frame": 9}  # of "all"
CEILINGS = {"handheld": 0.4, "phone": 0.85, "video": 0.6, "laser": 1.0, "frame": 1.0}


class Camera(NamedTuple):
    """One that is carried round the room, and whose frames are fused into a surface."""

    pitch: Range  # its habitual slant
    reach: Range
    haste: float  # the largest share of the views that is skipped
    overhead: float  # the chance that a ceiling is scanned on purpose
    cell: Range  # detail smaller than this is smoothed away
    lumps: Range
    warp: Range
    mistracked: float  # the chance that the track is partly lost
    holes: float  # scales the loss of glass, screens and other frail parts
    even: float  # the chance that points are as dense on planes as on detail


CAMERAS = {
    "handheld": Camera(
        pitch=(-1.25, -0.3),
        reach=(2.7, 4.8),
        haste=0.65,
        overhead=0.2,
        cell=(0.045, 0.085),
        lumps=(0.006, 0.04),
        warp=(0.015, 0.14),
        mistracked=0.2,
        holes=1,
        even=0.25,
    ),
    "phone": Camera(
        pitch=(-0.6, 0.0),
        reach=(3.5, 5.0),
        haste=0.45,
        overhead=0.7,
        cell=(0.06, 0.12),
        lumps=(0.01, 0.05),
        warp=(0.015, 0.1),
        mistracked=0.1,
        holes=0.7,
        even=0.7,
    ),
    "video": Camera(
        pitch=(-0.7, -0.1),
        reach=(3.5, 6.0),
        haste=0.65,
        overhead=0.3,
        cell=(0.07, 0.13),
        lumps=(0.04, 0.12),
        warp=(0.1, 0.35),
        mistracked=0.5,
        holes=0.8,
        even=0.8,
    ),
}
