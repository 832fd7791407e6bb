proposals: 64
voting:
  widths: [64, 64, 64]
  neighbors: 8
stage:
  widths: [32, 16, 16]
  neighbors: 8
