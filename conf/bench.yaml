# Benchmarks. Any setting of `train` may be added, such as data=scannet data.root=DIR or device=cpu.
# A list of values, as in backbone=pointnet2,sparse or seeds=even,foreground, gives a case for each.
suite: [models]  # any of models, operators and scaling; or all
out: null  # a folder for SUITE.json and SUITE.png; by default runs/bench_<date and time>

backbone: [pointnet2, sparse]
model: [cmr3d]
precision: [fp32]  # or bf16
batch_size: null  # by default 2 on a CPU, and the recipe's on a GPU
checkpoint: null  # model files, runs' folders or "pretrained", in place of untrained models

split: all  # val, train or all
scenes: null  # how many to time; by default 8 for models and 3 for operators
scored: 100  # validation scenes on which a checkpoint's accuracy is measured, at most
rounds: 3  # the turns that each case gets, at least
seconds: 1.0  # quick jobs get more turns, to fill this long
training: true
command: true  # whether to time the detect command, start-up included
steps: null  # timed training steps a turn; by default 2, or with loader workers 3 from each
sizes: [5000, 20000, 100000, 300000, 1000000]  # points, for suite=scaling
