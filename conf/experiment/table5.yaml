# @package _global_
# The paper's Table 5: each context module, with four towers.
defaults:
  - override /protocol: paper

sweep:
  seeds: [0, 1, 2, 3, 4]
  metrics: [mAP@0.25, mAP@0.5]
  rows:
    - name: No context
      overrides: [model=h3dnet, backbone=pointnet2x4]
      paper: ["67.2", "48.1"]
    - name: GCM
      overrides: [model=h3dnet, backbone=pointnet2x4, model.gcm=true]
      paper: ["67.5", "49.1"]
    - name: PCM
      overrides: [model=h3dnet, backbone=pointnet2x4, model.pcm=true]
      paper: ["67.3", "49.4"]
    - name: GCM + PCM
      overrides: [model=h3dnet, backbone=pointnet2x4, model.gcm=true, model.pcm=true]
      paper: ["67.4", "49.5"]
    - name: GCM + PCM + HCM
      overrides: [model=context_h3d, backbone=pointnet2x4]
      paper: ["67.7", "49.8"]
