# @package _global_
# The paper's Table 5: each context module, with four towers.
defaults:
  - override /protocol: paper

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      row: h3dnet_x4,gcm_x4,pcm_x4,gcm_pcm_x4,context_h3d_x4
      seed: range(5)

sweep:
  metrics: [mAP@0.25, mAP@0.5]
  rows:
    h3dnet_x4: ["No context", ["67.2", "48.1"]]
    gcm_x4: ["GCM", ["67.5", "49.1"]]
    pcm_x4: ["PCM", ["67.3", "49.4"]]
    gcm_pcm_x4: ["GCM + PCM", ["67.4", "49.5"]]
    context_h3d_x4: ["GCM + PCM + HCM", ["67.7", "49.8"]]
