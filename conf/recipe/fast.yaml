# @package _global_
defaults:
  - override /seeds: foreground

train:
  epochs: 120
  batch_size: 6  # over all processes
  weight_decay: 0.05
  clip: 10.0  # the largest gradient norm
  threshold: null  # objectness for counting; null picks the best on training scenes

schedule:
  _target_: sparse_cmr3d.training.schedule.Cosine
  rate: 0.005
  warmup: 0.05  # share of the run
  momentum: 0.1  # of batch norm

augment:
  flip: 0.5
  turn: 5.0
  quarter_turns: true
  scale: 0.0
  shift: 0.0
  drop: 0.0
  tight: true
  crop: 0.0
  colorless: 0.0
  contrast: 0.0

# What the voting head has beyond the paper.
extras:
  iou_loss: 10.0
  residual_scores: true
  quality_power: 0.25
