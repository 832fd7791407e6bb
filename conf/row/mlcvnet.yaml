# @package _global_
defaults:
  - override /model: mlcvnet
  - override /backbone: pointnet2
