# @package backbone
centers: [512, 256, 96, 32]
radii: [0.3, 0.6, 1.0, 1.6]
neighbors: [24, 16, 16, 16]
widths: [[32, 32, 64], [64, 64, 64], [64, 64, 64], [64, 64, 64]]
width: 64
