# @package _global_
# The paper's Table 6: context and the cascade, with one tower.
defaults:
  - override /protocol: paper

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      row: h3dnet,context_h3d,cmr3d
      seed: range(5)

sweep:
  metrics: [mAP@0.25, mAP@0.5]
  rows:
    h3dnet: ["H3DNet", ["64.4", "43.4"]]
    context_h3d: ["Context-H3D", ["66.4 (65.9)", "48.2 (47.5)"]]
    cmr3d: ["CMR3D", ["67.3 (66.5)", "48.6 (47.6)"]]
