# @package _global_
# How the built-in model was trained: one pass over simulated rooms. See docs/model-card.md.
defaults:
  - override /backbone: sparse
  - override /recipe: fast

precision: bf16
data:
  train_rooms: 128000
  meshes: ???
augment:
  scale: 0.1
  shift: 0.1
  drop: 0.5
train:
  epochs: 1
  batch_size: 8
schedule:
  rate: 0.004
  warmup: 0.02
