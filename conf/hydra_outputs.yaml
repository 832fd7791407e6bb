# The tools write their own folders, under out=, so Hydra keeps no folder or log beside them.
defaults:
  - _self_
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

hydra:
  run:
    dir: .
  output_subdir: null
