_target_: sparse_cmr3d.data.scannet.ScanNet
root: ???
