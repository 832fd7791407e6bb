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
  # What a preset changes in one model, backbone, dataset or recipe only.
  - optional sizes@model: ${experiment}_${model}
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
  voxel: null  # metres: take the mean of every such voxel, in place of drawn points
  relative_color: false  # colour less the scan's mean, which lets a scan have none

seeds:
  count: 1024
  candidates: 2048  # for seeds=foreground
  choose: null

data:
  val_split: val  # what the run is scored on: val, train or all

train:
  max_steps: null  # ends the run before train.epochs
  eval_every: 10  # epochs
  save_minutes: 10
  nan_patience: 20  # skipped steps in a row before the run stops
