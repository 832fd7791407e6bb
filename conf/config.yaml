# Training. Change any value on the command line, such as train.epochs=20 or backbone=sparse.
defaults:
  - hydra_outputs
  - _self_
  - model: cmr3d
  - backbone: pointnet2
  - seeds: even
  - recipe: paper
  - data: rooms
  - protocol: votenet
  - experiment: null
  - row: null  # of an experiment's table
  # What an experiment changes in one model, backbone, dataset or recipe only.
  - optional specialization@model: ${experiment}_${model}
  - optional specialization@backbone: ${experiment}_${backbone}
  - optional specialization@data: ${experiment}_${data}
  - optional specialization@schedule: ${experiment}_${recipe}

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
  color_gain: 1.0

seeds:
  count: 1024
  candidates: 2048  # for seeds=foreground
  choose: null

data:
  val_split: val  # what the run is scored on: val, train or all

train:
  optimizer: adamw  # or muon, for the hidden weight matrices
  max_steps: null  # ends the run before train.epochs
  max_minutes: null  # of training; as with max_steps, the schedule ends there too
  eval_every: 10  # epochs
  save_minutes: 10
  nan_patience: 20  # skipped steps in a row before the run stops

loss: null  # a model's file sets it; null is the head's own, at its defaults
finetune: null  # see recipe=finetune
switches: {}

sweep:
  metrics: [mAP@0.25, mAP@0.5, m-RMSE, ms/scan]  # the columns of --multirun's table
  rows: {}  # for each row=, its name and the paper's figures
