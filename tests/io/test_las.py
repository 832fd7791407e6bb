import struct

import laspy
import numpy as np
import pytest
from pyproj import CRS, Geod, Transformer

from sparse_cmr3d.errors import InputError
from sparse_cmr3d.io.read import read_scan

POINTS = np.array([[0, 0, 0], [4, 0, 1], [4, 3, 2], [0, 3, 2.5]])
FOOT, SURVEY_FOOT = 0.3048, 1200 / 3937


def write(path, points=POINTS, wkt=None, keys=None, point_format=6, step=1e-3, **fields):
    las = laspy.create(point_format=point_format)
    las.header.offsets, las.header.scales = points.min(0), [step, step, 1e-3]
    las.x, las.y, las.z = points.T
    for name, values in fields.items():
        las[name] = np.array(values)
    if wkt:
        las.header.global_encoding.wkt = point_format >= 6
        las.vlrs.append(laspy.VLR("LASF_Projection", 2112, record_data=wkt.encode() + b"\0"))
    if keys:
        rows = [(1, 1, 0, len(keys)), *((key, 0, 1, value) for key, value in keys.items())]
        las.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", np.array(rows, "<u2").tobytes()))
    las.write(path)
    return read_scan(path)


@pytest.mark.parametrize("point_format", [1, 7])
def test_withheld_and_noise_points_are_left_out(tmp_path, point_format):
    flags = {"withheld": [1, 0, 0, 0], "classification": [1, 7, 6, 18]}
    scan = write(tmp_path / "a.laz", point_format=point_format, **flags)
    assert scan.points.tolist() == [[4, 3, 2]]
    assert scan.to_rows(np.array([5])).tolist() == [-1, -1, 5, -1]
    assert (scan.scale, scan.up, scan.colors) == (None, None, None)


@pytest.mark.parametrize("version", ["WKT1_GDAL", "WKT1_ESRI", "WKT2_2019"])
@pytest.mark.parametrize(
    ("code", "across", "upward"),
    [
        ("26910+6360", 1, SURVEY_FOOT),
        ("2263+5703", SURVEY_FOOT, 1),
        ("2992", FOOT, FOOT),
        ("25832", 1, 1),
    ],
)
def test_units_come_from_the_wkt(tmp_path, version, code, across, upward):
    scan = write(tmp_path / "a.las", wkt=CRS(f"EPSG:{code}").to_wkt(version))
    assert scan.scale == pytest.approx((across, across, upward), rel=1e-9)
    assert scan.up == "z"
    np.testing.assert_allclose(scan.points, POINTS)


@pytest.mark.parametrize(
    ("wkt", "scale"),
    [
        (
            'COMPD_CS["x",PROJCS["a [b]",UNIT["metre",1]],VERT_CS["h",UNIT["ft",0.3048]]]',
            (1, 1, FOOT),
        ),
        ('PROJCS["a",UNIT["m",1],VERTCS["h",UNIT["US survey foot",1.0]]]', (1, 1, SURVEY_FOOT)),
        ('LOCAL_CS["site",LOCAL_DATUM["",0],UNIT["millimetre",1E-3]]', (0.001,) * 3),
        ('LOCAL_CS["site"]', None),
        ("''", None),
        (CRS(4326).to_wkt(), None),  # a room is not 4 degrees wide
    ],
)
def test_partial_and_false_wkt(tmp_path, wkt, scale):
    assert write(tmp_path / "a.las", wkt=wkt).scale == scale


@pytest.mark.parametrize(
    ("keys", "across", "upward"),
    [
        ({1024: 1, 3072: 2263}, SURVEY_FOOT, SURVEY_FOOT),
        ({1024: 1, 3072: 26910, 4096: 6360}, 1, SURVEY_FOOT),
        ({3072: 26910, 4096: 5703, 4099: 9002}, 1, FOOT),
        ({1024: 1, 2048: 4269, 3072: 32767, 3076: 9003, 4099: 9001}, SURVEY_FOOT, 1),
        ({1024: 1, 3072: 26910, 3076: 9002}, FOOT, FOOT),
    ],
)
def test_units_come_from_geotiff_keys(tmp_path, keys, across, upward):
    scan = write(tmp_path / "a.las", keys=keys, point_format=1)
    assert scan.scale == pytest.approx((across, across, upward), rel=1e-9)


@pytest.mark.parametrize(("point_format", "unit"), [(1, FOOT), (6, 1)])
def test_a_bit_chooses_between_wkt_and_keys(tmp_path, point_format, unit):
    scan = write(tmp_path / "a.las", POINTS, CRS(25832).to_wkt(), {3076: 9002}, point_format)
    assert scan.scale == (unit,) * 3


@pytest.mark.parametrize(
    "declared", [{"keys": {1024: 2, 2048: 4326}}, {"wkt": 4979}, {"wkt": 3857}]
)
def test_degrees_and_web_mercator_are_scaled_at_the_scans_latitude(tmp_path, declared):
    degrees = POINTS * [1e-5, 1e-5, 1] + [10.7, 59.9, 0]
    code = declared.get("wkt", 4326)
    points = np.array(Transformer.from_crs(4326, code, always_xy=True).transform(*degrees.T)).T
    wkt, step = "wkt" in declared and CRS(code).to_wkt(), 1e-5 if code == 3857 else 1e-10
    scan = write(tmp_path / "a.las", points, wkt, declared.get("keys"), step=step)
    sides = np.linalg.norm(np.diff(scan.points * scan.scale, axis=0)[:, :2], axis=1)
    expected = Geod(ellps="WGS84").line_lengths(*degrees.T[:2])
    np.testing.assert_allclose(sides, expected, rtol=1e-4)
    assert scan.scale[2] == 1


def test_geocentric_points_have_no_up(tmp_path):
    scan = write(tmp_path / "a.las", wkt=CRS(4978).to_wkt())
    assert (scan.scale, scan.up) == ((1, 1, 1), None)


def test_a_false_number_of_records_is_refused_unread(tmp_path):
    write(path := tmp_path / "a.las")
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, 100, 100_000)
    path.write_bytes(data)
    with pytest.raises(InputError, match="claims 100,000 variable-length records"):
        read_scan(path)


def test_a_false_chunk_size_is_refused_unread(tmp_path):
    write(path := tmp_path / "a.laz")
    path.write_bytes(path.read_bytes().replace(struct.pack("<I", 50_000), struct.pack("<I", 2**23)))
    with pytest.raises(InputError, match="table of compressed chunks"):
        read_scan(path)
