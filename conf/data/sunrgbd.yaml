_target_: sparse_cmr3d.data.sunrgbd.SunRGBD
root: ???
