# @package _global_
defaults:
  - override /model: cmr3d
  - override /backbone: pointnet2x4
