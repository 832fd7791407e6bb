# @package _global_
# A small CMR3D that learns the built-in rooms in a few minutes on two cores.
defaults:
  - override /backbone: sparse
  - override /recipe: fast

input:
  points: 6000
seeds:
  count: 256
  candidates: 512
train:
  epochs: 2
  batch_size: 4
