# @package _global_
# The paper's Table 1: detection.
defaults:
  - override /protocol: paper

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      row: votenet,mlcvnet,h3dnet,cmr3d,h3dnet_x4,context_h3d_x4,cmr3d_x4
      seed: range(5)

sweep:
  metrics: [mAP@0.25, mAP@0.5]
  rows:
    votenet: ["VoteNet", ["58.6", "33.5"]]
    mlcvnet: ["MLCVNet", ["64.5", "41.4"]]
    h3dnet: ["H3DNet", ["64.4", "43.4"]]
    cmr3d: ["CMR3D", ["67.3 (66.5)", "48.6 (47.6)"]]
    h3dnet_x4: ["H3DNet, 4 towers", ["67.2", "48.1"]]
    context_h3d_x4: ["Context-H3D, 4 towers", ["67.7 (67.1)", "49.8 (49.4)"]]
    cmr3d_x4: ["CMR3D, 4 towers", ["68.1 (67.4)", "50.1 (49.7)"]]
