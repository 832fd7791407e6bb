_target_: sparse_cmr3d.data.s3dis.S3DIS
root: ???
val_area: 5 # the other five areas are the training split
