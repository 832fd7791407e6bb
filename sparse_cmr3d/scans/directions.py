"""The directions that a scan's surfaces face: which could be up, and where the walls run."""

from collections.abc import Collection

import numpy as np

from sparse_cmr3d.structures.frame import UPS, cross, nearest_axis

ALONG = np.cos(np.radians(15))  # a normal this close to a direction lies along it
SAME = np.cos(np.radians(8))  # and two verticals this close are one
NEAREST = 0.57  # every direction is at least this close to one of the axes
SQUARE = 0.35  # a `square_share` that buildings reach; surfaces that face every way give 0.15
FEWEST_PLANES = 25  # that fix a direction
MOST_PLANES = 4000  # more add nothing


def planes(normals: np.ndarray) -> np.ndarray:
    """The (P, 3) normals that are not zero, or an even part of them."""
    normals = normals[np.einsum("ij,ij->i", normals, normals) > 0]
    return normals[:: 1 + len(normals) // MOST_PLANES]


def propose_verticals(normals: np.ndarray, ups: Collection[str]) -> list[np.ndarray]:
    """What could be up, near these axes: the file's own, and the directions of the surfaces."""
    own, shares = {}, {}
    for name in dict.fromkeys(up[-1] for up in ups):
        axis = np.array(UPS[name], float)
        vertical = refine_vertical(normals, axis)
        shares[name] = square_share(normals, vertical)
        own[name] = vertical if shares[name] > SQUARE else axis
    tilted = []
    if min(shares.values()) < 2 * SQUARE and len(normals) >= FEWEST_PLANES:
        for axis in main_axes(normals):
            share = square_share(normals, axis)
            for name in [name for name in own if abs(axis @ UPS[name]) > NEAREST]:
                if share > max(SQUARE, shares[name]) and abs(axis @ own[name]) < SAME:
                    tilted.append(axis)
                    if shares[name] < share / 2 and name == nearest_axis(axis)[-1]:
                        del own[name]
    both_ways = (sign * axis for axis in (*own.values(), *tilted) for sign in (1, -1))
    return [axis for axis in both_ways if any(axis @ UPS[up] > NEAREST for up in ups)]


def square_share(normals: np.ndarray, vertical: np.ndarray) -> float:
    """The share of the planes that are level or upright, to within 8 degrees, if this is up."""
    cosines = np.abs(normals @ vertical)
    return np.count_nonzero((cosines > 0.99) | (cosines < 0.14)) / max(len(normals), 1)


def refine_vertical(normals: np.ndarray, vertical: np.ndarray) -> np.ndarray:
    """Move a direction to where level planes face along it, and upright ones across it."""
    for degrees in 10, 5, 3:
        cosines = normals @ vertical
        squares, spread = cosines**2, -0.5 / np.sin(np.radians(degrees)) ** 2
        level, upright = np.exp(spread * (1 - squares)), np.exp(spread * squares)
        if level.sum() + upright.sum() < FEWEST_PLANES:
            break
        # The constant term holds the direction where the planes leave it free, as one wall does.
        cost = (normals.T * (upright - level)) @ normals - 3 * np.outer(vertical, vertical)
        best = np.linalg.eigh(cost)[1][:, 0]
        vertical = best if best @ vertical > 0 else -best
    return vertical


def main_axes(normals: np.ndarray) -> np.ndarray:
    """(3, 3): the perpendicular directions that most planes face, one to a row."""
    some = normals[:: 1 + len(normals) // 800]
    seeds = some[:: 1 + len(some) // 80]
    cosines = np.abs(seeds @ some.T)
    support = 2 * (cosines > 0.99).sum(1) + (cosines < 0.14).sum(1)
    return upright_axes(normals, refine_vertical(normals, seeds[support.argmax()]))


def upright_axes(normals: np.ndarray, vertical: np.ndarray) -> np.ndarray:
    """(3, 3): two directions along the walls, then the vertical."""
    x = np.eye(3)[np.abs(vertical).argmin()]
    x = x - vertical * (x @ vertical)
    x /= np.linalg.norm(x)
    axes = np.array([x, cross(vertical, x), vertical])
    return about_z(wall_angle(normals @ axes.T)) @ axes


def about_z(angle: float) -> np.ndarray:
    """(3, 3): the axes, one to a row, turned about z."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])


def wall_angle(normals: np.ndarray) -> float:
    """The yaw, within 45 degrees of 0, that most upright planes have, up to a quarter turn."""
    x, y, z = normals.T
    upright = np.hypot(x, y) > 3 * np.abs(z)
    if not upright.any():
        return 0.0
    # At four times its angle, a normal is the same for all four walls of a room.
    angles = 4 * np.arctan2(y[upright], x[upright])
    counts = np.bincount(np.rint(angles * 18 / np.pi).astype(int) % 36, minlength=36)
    best = np.convolve(np.tile(counts, 3), (1, 2, 3, 2, 1), "same")[36:72].argmax() * np.pi / 18
    sin, cos = np.sin(angles), np.cos(angles)
    for _ in range(5):
        weights = np.exp(8 * (cos * np.cos(best) + sin * np.sin(best)))
        best = np.arctan2(weights @ sin, weights @ cos)
    return float(best / 4)
