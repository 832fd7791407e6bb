# @package _global_
# The paper's Table 4: counting. It names no backbone, so this takes its main one, four towers.
defaults:
  - override /protocol: paper

sweep:
  seeds: [0, 1, 2, 3, 4]
  metrics: [m-RMSE, m-nz-RMSE, m-rRMSE, m-nz-rRMSE]
  rows:
    - name: H3DNet
      overrides: [model=h3dnet, backbone=pointnet2x4]
      paper: ["1.1432", "1.8661", "0.6102", "0.7971"]
    - name: Context-H3D
      overrides: [model=context_h3d, backbone=pointnet2x4]
      paper: ["1.0803", "1.7690", "0.5743", "0.7635"]
    - name: CMR3D
      overrides: [model=cmr3d, backbone=pointnet2x4]
      paper: ["0.9647", "1.6035", "0.5097", "0.6850"]
