# @package _global_
# How the built-in model was trained: one pass over simulated rooms. See docs/model-card.md.
# Its rooms and its schedule are in sizes/pretrained_*.yaml.
defaults:
  - override /backbone: sparse
  - override /recipe: fast

precision: bf16
augment:
  scale: 0.1
  shift: 0.1
  drop: 0.5
train:
  epochs: 1
  batch_size: 8
