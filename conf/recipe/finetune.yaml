# @package _global_
# Teaches the init= model without harming it, and keeps the best weights. See docs/fine-tuning.md.
defaults: [fast, _self_]

finetune:
  keep_classes: true  # false: the model has the data's classes alone
  headings: model  # labelled boxes face as the starting model sees them; or labels
  scenes: 300  # an epoch; more if the data has more
  replay: 0.6  # the share of them that are simulated rooms
  new_weights_rate: 20  # multiplies the rate of weights that the starting model lacks
  rooms:
    _target_: sparse_cmr3d.data.rooms.Rooms
    val_rooms: 24
    sensors: all
    meshes: null

train:
  epochs: 4
  batch_size: 4
  eval_every: 1
  weight_decay: 0.0
  threshold: null  # the starting model's

schedule:
  rate: 0.0003
  warmup: 0.05
  momentum: 0.02

augment:
  scale: 0.1
  shift: 0.32
  drop: 0.3
  colorless: 0.3
  contrast: 0.3
