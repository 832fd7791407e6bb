rate: 0.0016
warmup: 0.01
momentum: 0.05
