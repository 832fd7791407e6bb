# Simulated rooms, made on the fly: nothing to download. See docs/rooms.md.
_target_: sparse_cmr3d.data.rooms.Rooms
train_rooms: 1201
val_rooms: 312
seed: 0
meshes: null # a folder of meshes by class, mixed with the built-in shapes
mesh_share: 0.5 # how often a mesh of the right class and size replaces a shape
oriented: false
points: 45000 # in a scan, before the model draws its own number of them
clutter: 1.0 # unlabelled things, from 0 to 2
damage: 1.0 # holes, lost legs, noise, drift and haste, from 0 to 2
max_area: 70 # square metres of floor, from 10 to 70: smaller rooms are denser at the same points
classes: scannet # or all: 30 classes
sensors: handheld # or phone, video, laser, frame; or all
