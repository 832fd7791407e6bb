voxel: 0.08
widths: [32, 48, 64]
depths: [1, 1, 1]
decode: 1
width: 64
