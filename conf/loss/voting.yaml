# @package _global_
primitives:
  band: 0.2
  variance: 0.01
  face_points: 100
  edge_points: 10

loss:
  _target_: sparse_cmr3d.losses.VotingLoss
  targets: ${primitives}
  iou: ${extras.iou_loss}
  foreground: 10.0
  votenet:
    near_threshold: 0.3
    far_threshold: 0.6
    objectness_weights: [0.2, 0.8]
    gt_vote_factor: 3
    loss_weight: 10.0
  primitives:
    flag: 30.0
    vote: 10.0
    center: 0.5
    size: 0.5
    label: 1.0
    edge_factor: 2.0
    flag_classes: [0.4, 0.6]
  stages:
    weight: 10.0
    matching: 0.5
    label: 0.1
    quality: 1.0
    match_radius: 0.3
    match_classes: [0.3, 0.7]
    objectness_classes: [0.2, 0.8]

switches:
  iou_loss: ${loss.iou}
  residual_scores: ${oc.select:model.residual_scores,false}
  quality_power: ${oc.select:model.quality_power,0}
