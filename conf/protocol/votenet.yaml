# VoteNet's evaluation.
_target_: sparse_cmr3d.inference.suppression.Protocol
name: votenet
min_points: 5
min_objectness: 0.05
nms_iou: 0.25
nms_iou_at_50: 0.25
