_target_: sparse_cmr3d.models.PointNet2
centers: [2048, 1024, 512, 256]
radii: [0.2, 0.4, 0.8, 1.2]
neighbors: [64, 32, 16, 16]
widths: [[64, 64, 128], [128, 128, 256], [128, 128, 256], [128, 128, 256]]
seeds: 1024
width: 256
towers: 1
