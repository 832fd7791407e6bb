import numpy as np
import torch

from sparse_cmr3d.inference.instances import assign_points
from sparse_cmr3d.ops import points_in_boxes
from sparse_cmr3d.structures.detections import Detections


def detections(boxes):
    return Detections(np.array(boxes), np.ones(len(boxes)), np.ones((len(boxes), 1)), ("a",))


def test_without_votes_a_point_goes_to_the_smallest_box_but_not_from_a_floor():
    rng = np.random.default_rng(0)
    boxes = np.c_[rng.uniform(0, 3, (12, 3)), rng.uniform(0.3, 2, (12, 3)), rng.uniform(-3, 3, 12)]
    points = rng.uniform(-0.5, 3.5, (20_000, 3))
    grown = boxes + np.array([0, 0, 0, 0.06, 0.06, 0.06, 0])
    volumes = np.where(
        points_in_boxes(torch.tensor(points), torch.tensor(grown)), grown[:, 3:6].prod(1), np.inf
    )
    free = np.isinf(volumes).all(1) | (np.abs(points[:, 2:] - [0, 2.8]).min(1) < 0.04)
    found = assign_points(points, detections(boxes), floors=[0, 2.8])
    assert np.array_equal(found, np.where(free, -1, volumes.argmin(1)))


def test_votes_tell_a_chair_from_the_table_over_it_and_from_a_bag():
    table, chair = [0, 0, 0.4, 2, 1, 0.8, 0], [0.6, 0.4, 0.45, 0.5, 0.5, 0.9, 0.3]
    votes = np.array(
        [
            [0.6, 0.4, 0.45, *chair[:3], 0.9],  # the seat, under the table
            [0.6, 0.3, 0.78, *table[:3], 0.9],  # the table's top, inside the chair's box
            [1.05, 0, 0.78, *table[:3], 0.9],  # its edge, which the box just misses
            [0, 0, 0.1, *table[:3], 0.1],  # a bag
            [3, 0, 0.4, *table[:3], 0.9],  # far outside
        ]
    )
    found = assign_points(votes[:, :3] + 0.01, detections([table, chair]), votes)
    assert found.tolist() == [1, 0, 0, -1, -1]


def test_two_views_of_a_voxel_are_averaged_and_another_class_counts_for_less():
    box = [0, 0, 0, 2, 2, 2, 0]
    says = [(0.1, 0), (0.4, 0)], [(0.05, 0), (0.3, 0)], [(0.3, 0)], [(0.3, 5)], [(0.4, 5)]
    places = np.outer(np.arange(len(says)) / 10, (1, 0, 0))
    votes = [[*at, 0, 0, 0, *say] for at, views in zip(places, says, strict=True) for say in views]
    found = assign_points(places + 0.01, detections([box]), np.array(votes))
    assert found.tolist() == [0, -1, 0, -1, 0]
