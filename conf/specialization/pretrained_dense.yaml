mirror: true
plain_view: true
detail: 1024
# Calibrated on held-out simulated rooms with data.damage=2 data.clutter=2.
midpoint: 0.41
steepness: 2.15
