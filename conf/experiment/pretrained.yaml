# @package _global_
# How the built-in model was trained: one pass over simulated rooms. See docs/model-card.md.
defaults:
  - override /backbone: sparse
  - override /recipe: fast

precision: bf16
data:
  train_rooms: 140000
  meshes: ???
augment:
  drop: 0.5
train:
  epochs: 1
  batch_size: 8
schedule:
  rate: 0.004
  warmup: 0.02
