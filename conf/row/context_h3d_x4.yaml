# @package _global_
defaults:
  - override /model: context_h3d
  - override /backbone: pointnet2x4
