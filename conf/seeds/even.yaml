# @package _global_
# The backbone's own seeds, spread evenly over the scene.
backbone:
  seeds: ${seeds.count}
