# The evaluation behind the CMR3D paper's figures: empty boxes stay, and mAP@0.5 suppresses less.
_target_: sparse_cmr3d.inference.suppression.Protocol
name: paper
min_points: 0
min_objectness: 0.05
nms_iou: 0.25
nms_iou_at_50: 0.5
