_target_: sparse_cmr3d.data.folder.Folder
root: ???
classes: null  # by default, every label in the folder
val_share: 0.2  # of the scans, where there are no train/ and val/ folders
