# Training. Change any value on the command line, such as train.epochs=20 or backbone=sparse.
defaults:
  - _self_
  - model: cmr3d
  - backbone: pointnet2
  - seeds: even
  - recipe: paper
  - data: rooms
  - protocol: votenet
  - experiment: null
  # What a preset changes in one backbone, dataset or recipe only.
  - optional sizes@backbone: ${experiment}_${backbone}
  - optional sizes@data: ${experiment}_${data}
  - optional sizes@schedule: ${experiment}_${recipe}

out: null  # the run's folder; by default runs/<date and time>
resume: null  # a run's folder
init: null  # a model file to fine-tune, or "pretrained"
seed: 0
device: auto
precision: fp32  # or bf16
workers: null  # loader processes; by default none on a CPU, and the spare cores beside a GPU

input:
  points: 40000
  color: false
  floor_percentile: 0.99

seeds:
  count: 1024
  candidates: 2048  # for seeds=foreground

data:
  val_split: val  # what the run is scored on: val, train or all

train:
  max_steps: null  # ends the run before train.epochs
  eval_every: 10  # epochs
  save_minutes: 10
  nan_patience: 20  # skipped steps in a row before the run stops

primitives:
  band: 0.2
  variance: 0.01
  face_points: 100
  edge_points: 10

loss:
  iou: 0.0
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
