# Evaluation. Give checkpoint= or predictions=.
defaults:
  - hydra_outputs
  - _self_
  - data: rooms
  - protocol: votenet

checkpoint: null  # a model file, a run's folder, or "pretrained"
predictions: null  # a folder of JSON files, one a scan; or several, as a,b, side by side
split: val  # val, train or all
threshold: null  # the score above which a box counts; by default the model's own
out: null  # a folder for metrics.json, the predictions and the report
seed: 0
device: auto
precision: fp32
workers: null
