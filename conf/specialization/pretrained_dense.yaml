mirror: true
detail: 1024
# As `training.calibration` fitted them to the built-in model.
midpoint: 0.401
steepness: 2.57
