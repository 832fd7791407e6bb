import numpy as np

from sparse_cmr3d.structures.scan import Scan


def test_points_map_back_to_rows_through_every_filter():
    points = np.array([[1, 1, 1], [np.nan, 0, 0], [0, 0, 0], [2, 2, 2], [0, 0, 0], [3, 3, 3]])
    scan = Scan.of(points, valid=np.arange(6) != 3).without_zeros()
    assert scan.to_rows(scan.points[:, 0].astype(int)).tolist() == [1, -1, -1, -1, -1, 3]
    assert (scan.rows, scan.dropped) == (6, 1)
