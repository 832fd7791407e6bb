# @package _global_
defaults:
  - override /model: h3dnet
  - override /backbone: pointnet2x4

model:
  gcm: true
