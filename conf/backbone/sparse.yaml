_target_: sparse_cmr3d.models.SparseUNet
engine: native  # or minkowski
voxel: 0.04  # metres; each stage doubles it, so these four work at 8, 16, 32 and 64 cm
widths: [32, 64, 128, 128]
depths: [1, 2, 1, 1]  # residual blocks a stage
decode: 1  # the finest stage that the decoder returns to, counting from 1
contrast: false  # the input also says how a voxel's colour and height differ from those round it
seeds: 1024
sampling: voxels  # evenly over that stage's voxels, or farthest
width: 256
