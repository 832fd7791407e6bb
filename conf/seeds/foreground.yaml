# @package _global_
# The backbone offers more candidates, and those likeliest to lie on objects become the seeds.
backbone:
  seeds: ${seeds.candidates}
seeds:
  choose:
    _target_: sparse_cmr3d.models.ForegroundSeeds
    _partial_: true
    count: ${seeds.count}
