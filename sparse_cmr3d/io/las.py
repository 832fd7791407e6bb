"""LAS and LAZ files, versions 1.0 to 1.4."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.crs import System, from_geotiff, from_wkt
from sparse_cmr3d.structures.colors import as_colors
from sparse_cmr3d.structures.scan import CHUNK, Scan, check_count, check_whole

NOISE = (7, 18)  # the classes of low and of high noise
SMALLEST_RECORD = 54  # bytes


def read_las(path: Path) -> Scan:
    """Without the points that are withheld or classed as noise."""
    import laspy

    _check_records(path)
    with laspy.open(path) as file:
        header, count = file.header, file.header.point_count
        check_count(count)
        if header.are_points_compressed:
            _check_chunks(path, header)
        else:
            stored = path.stat().st_size - header.offset_to_point_data
            check_whole(max(stored, 0) // header.point_format.size, count)
        colored = "red" in header.point_format.dimension_names
        points, colors = np.empty((count, 3)), np.empty((count * colored, 3), np.uint16)
        valid, end = np.empty(count, bool), 0
        for chunk in file.chunk_iterator(CHUNK):
            rows = slice(end, end := end + len(chunk))
            points[rows] = np.stack([chunk.x, chunk.y, chunk.z], 1)
            valid[rows] = ~(np.array(chunk.withheld, bool) | np.isin(chunk.classification, NOISE))
            if colored:
                colors[rows] = np.stack([chunk.red, chunk.green, chunk.blue], 1)
    check_whole(end, count)
    scan = Scan.of(points, as_colors(colors), valid=valid)
    system = _system(header)
    scale = system.scale(scan.points) if system else None
    return replace(scan, scale=scale, up="z" if system and scale and system.is_level else None)


def _check_records(path: Path) -> None:
    """laspy reads as many variable-length records as the header claims, even billions."""
    with path.open("rb") as file:
        head = file.read(247).ljust(247, b"\0")
    if not head.startswith(b"LASF"):
        raise InputError("does not begin with 'LASF'")
    records = int.from_bytes(head[100:104], "little")
    if head[25] >= 4:  # the minor version
        records += int.from_bytes(head[243:247], "little")
    if records * SMALLEST_RECORD > path.stat().st_size:
        raise InputError(f"is damaged: its header claims {records:,} variable-length records")


def _check_chunks(path: Path, header: Any) -> None:
    """lazrs allocates what the file claims to need, and ends the process if it cannot."""
    import lazrs

    settings = header.vlrs.get("LasZipVlr")[0].record_data
    if settings[0] == 1:
        raise InputError("has the compression of LASzip 1, which is not read: compress it again")
    record, size, chunks = lazrs.LazVlr(settings), path.stat().st_size, 0
    with path.open("rb") as file:
        file.seek(header.offset_to_point_data)
        table = int.from_bytes(file.read(8), "little", signed=True)
        if table > 0:  # -1 if it was written to a stream
            check_whole(size, table + 8, "bytes")
            file.seek(table + 4)
            chunks = int.from_bytes(file.read(4), "little")
    points = 0 if record.uses_variable_size_chunks() else record.chunk_size()
    is_sound = record.item_size() == header.point_format.size and chunks < size
    if not is_sound or points > max(header.point_count, CHUNK):
        raise InputError("is damaged: its table of compressed chunks is impossible")


def _system(header: Any) -> System | None:
    """From the WKT or the GeoTIFF keys. Where a file has both, a bit says which one counts."""
    records = {type(vlr).__name__: vlr for vlr in [*header.vlrs, *(header.evlrs or [])]}
    wkt, directory = records.get("WktCoordinateSystemVlr"), records.get("GeoKeyDirectoryVlr")
    system = from_wkt(wkt.string) if wkt else None
    if directory is None or (system and header.global_encoding.wkt):
        return system
    doubles = [one.value for one in getattr(records.get("GeoDoubleParamsVlr"), "doubles", [])]
    keys = {}
    for key in directory.geo_keys:
        if key.tiff_tag_location == 0:
            keys[key.id] = key.value_offset
        elif key.tiff_tag_location == 34736 and key.value_offset < len(doubles):
            keys[key.id] = doubles[key.value_offset]
    return from_geotiff(keys) or system
