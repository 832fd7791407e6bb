"""Colours as files hold them."""

import numpy as np


def as_colors(values: np.ndarray) -> np.ndarray | None:
    """(N, 3) values up to 1, 255 or 65,535 -> uint8. None if they are no colours, like normals."""
    if values.dtype == np.uint8:
        return values
    if not len(values) or not np.fmin.reduce(values, None) >= 0:
        return None
    highest = np.fmax.reduce(values, None)
    for top in 1, 255, 65535:
        if highest <= top:
            return np.nan_to_num(values * np.float32(255 / top), copy=False).round().astype("u1")
    return None


def find_colors(extras: np.ndarray, usual: int = 0) -> int | None:
    """Which of (N, K) unnamed columns is red, among intensities, normals, labels and alphas."""
    triples = {
        at: extras[:, at : at + 3].astype(float) for at in range(min(extras.shape[1] - 2, 7))
    }
    starts = [at for at, values in triples.items() if _could_be_colors(values)]
    if 0 in triples and _are_normals(triples[0]):
        starts = [at for at in starts if at >= 3]
    if len(starts) <= 1:
        return starts[0] if starts else None
    if 0 in starts and extras.shape[1] == 4 and set(extras[:, 3].tolist()) in ({1}, {255}):
        return 0  # the last is an opaque alpha
    # Red, green and blue rise and fall together, as no other three columns do.
    likeness = {red: _least_correlation(triples[red]) for red in starts}
    first, best = usual if usual in starts else starts[0], max(starts, key=likeness.__getitem__)
    return best if len(extras) >= 30 and likeness[best] > max(0.5, likeness[first] + 0.2) else first


def _could_be_colors(values: np.ndarray) -> bool:
    values = values[np.isfinite(values).all(1)]
    if not len(values) or values.min() < 0 or values.max() > 65535:
        return False
    if values.max() <= 1:
        return not _are_normals(values)
    return bool((values % 1 == 0).all() or (values.max(0).min() > 30 and values.max() <= 255))


def _are_normals(values: np.ndarray) -> bool:
    return np.allclose(np.linalg.norm(values, axis=1), 1, atol=0.01)


def _least_correlation(values: np.ndarray) -> float:
    centred = np.nan_to_num(values - np.nanmean(values, 0))
    directions = centred / np.linalg.norm(centred, axis=0).clip(min=1e-12)
    return float((directions.T @ directions).min())
