width: 64
proposals: 256
