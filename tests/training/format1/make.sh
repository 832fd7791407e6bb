#!/bin/sh
# Makes runs.tar.xz. Run it in an empty folder, with release 0.1 and tests/ on PYTHONPATH.
set -e
mkdir -p conf/data
echo "_target_: crates.Crates" >conf/data/crates.yaml
train="python -m sparse_cmr3d train --config-dir conf device=cpu"
$train data=crates out=run train.max_steps=120 train.batch_size=2 train.threshold=0.5 \
    train.eval_every=999 input.points=400 seeds.count=32 model.proposals=8 model.always_kept=4 \
    'model.thresholds=[0.5,0.6]' 'model.voting.widths=[8,8,8]' model.voting.groups=1 \
    model.voting.neighbors=4 'model.stage.widths=[4,4,4]' model.stage.neighbors=4 \
    backbone=sparse backbone.voxel=0.1 'backbone.widths=[8,8]' 'backbone.depths=[0,0]' \
    backbone.width=16
cp -r run longer
$train resume=longer train.max_steps=122
$train data=crates init=run recipe=fast out=tuned train.max_steps=1 train.batch_size=2
tar cJf runs.tar.xz --owner=0 --group=0 --exclude 'events.*' --exclude longer/checkpoint.pt \
    run longer tuned/config.yaml
