# @package _global_
defaults:
  - override /model: votenet
  - override /backbone: pointnet2
