rate: 0.003
warmup: 0.02
