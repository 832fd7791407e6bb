# @package _global_
# The paper's Table 4: counting. It names no backbone, so this takes its main one, four towers.
defaults:
  - override /protocol: paper

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      row: h3dnet_x4,context_h3d_x4,cmr3d_x4
      seed: range(5)

sweep:
  metrics: [m-RMSE, m-nz-RMSE, m-rRMSE, m-nz-rRMSE]
  rows:
    h3dnet_x4: ["H3DNet", ["1.1432", "1.8661", "0.6102", "0.7971"]]
    context_h3d_x4: ["Context-H3D", ["1.0803", "1.7690", "0.5743", "0.7635"]]
    cmr3d_x4: ["CMR3D", ["0.9647", "1.6035", "0.5097", "0.6850"]]
