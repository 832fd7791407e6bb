rate: 0.004
warmup: 0.02
