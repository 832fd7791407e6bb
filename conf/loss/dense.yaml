# @package _global_
loss:
  _target_: sparse_cmr3d.losses.DenseLoss
  large: 1.3  # metres: an object whose two longest sides average this takes the coarser level
  small: 0.5  # below this it takes the head's detail, if that has any
  regressed: 16  # voxels that learn each object's box
  focal: 2.0
  iou: 2.0
  box: 1.0
  heading: 0.5
  segmentation: 1.0
  vote: 1.0
