defaults: [votenet, _self_]

thresholds: [0.5]
