# @package _global_
train:
  epochs: 360
  batch_size: 6  # over all processes
  weight_decay: 0.0
  clip: null  # the largest gradient norm
  threshold: 0.95  # objectness for counting; null picks the best on training scenes

schedule:
  _target_: sparse_cmr3d.training.schedule.Steps
  rate: 0.01
  milestones: [80, 140, 200, 240]
  factor: 0.1
  momentum: 0.5  # of batch norm
  momentum_halves_every: 20
  least_momentum: 0.001
  length: 360  # epochs: the run that the figures above are for
  stretch: null  # multiplies them; by default they are fitted to this run

augment:
  flip: 0.5
  turn: 5.0
  quarter_turns: false
  scale: 0.0
  shift: 0.0
  drop: 0.0
  tight: false
  crop: 0.0
  colorless: 0.0
  contrast: 0.0

# What the voting head has beyond the paper: nothing.
extras:
  iou_loss: 0.0
  residual_scores: false
  quality_power: 0.0
