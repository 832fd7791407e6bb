defaults: [context_h3d, _self_]

thresholds: [0.5, 0.55, 0.6]
rescore: true
