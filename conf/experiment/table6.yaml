# @package _global_
# The paper's Table 6: context and the cascade, with one tower.
defaults:
  - override /protocol: paper

sweep:
  seeds: [0, 1, 2, 3, 4]
  metrics: [mAP@0.25, mAP@0.5]
  rows:
    - name: H3DNet
      overrides: [model=h3dnet, backbone=pointnet2]
      paper: ["64.4", "43.4"]
    - name: Context-H3D
      overrides: [model=context_h3d, backbone=pointnet2]
      paper: ["66.4 (65.9)", "48.2 (47.5)"]
    - name: CMR3D
      overrides: [model=cmr3d, backbone=pointnet2]
      paper: ["67.3 (66.5)", "48.6 (47.6)"]
