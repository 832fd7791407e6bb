# @package _global_
data:
  _target_: sparse_cmr3d.data.sunrgbd.SunRGBD
  root: ???

# Single depth frames: denser, smaller and less square than ScanNet's rooms.
primitives:
  band: 0.1
  variance: 0.005
  face_points: 50
augment:
  turn: 30.0
  scale: 0.15
  quarter_turns: false
