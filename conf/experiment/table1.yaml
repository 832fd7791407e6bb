# @package _global_
# The paper's Table 1: detection.
defaults:
  - override /protocol: paper

sweep:
  seeds: [0, 1, 2, 3, 4]
  metrics: [mAP@0.25, mAP@0.5]
  rows:
    - name: VoteNet
      overrides: [model=votenet, backbone=pointnet2]
      paper: ["58.6", "33.5"]
    - name: MLCVNet
      overrides: [model=mlcvnet, backbone=pointnet2]
      paper: ["64.5", "41.4"]
    - name: H3DNet
      overrides: [model=h3dnet, backbone=pointnet2]
      paper: ["64.4", "43.4"]
    - name: CMR3D
      overrides: [model=cmr3d, backbone=pointnet2]
      paper: ["67.3 (66.5)", "48.6 (47.6)"]
    - name: H3DNet, 4 towers
      overrides: [model=h3dnet, backbone=pointnet2x4]
      paper: ["67.2", "48.1"]
    - name: Context-H3D, 4 towers
      overrides: [model=context_h3d, backbone=pointnet2x4]
      paper: ["67.7 (67.1)", "49.8 (49.4)"]
    - name: CMR3D, 4 towers
      overrides: [model=cmr3d, backbone=pointnet2x4]
      paper: ["68.1 (67.4)", "50.1 (49.7)"]
