# The centre branch alone. The other voting models add to this file.
defaults: [/loss/voting, _self_]

_target_: sparse_cmr3d.models.VotingHead
proposals: 256
heading_bins: null  # by default 12 where the data's boxes are oriented, and 1 where not
gcm: false
pcm: false
hcm: false
thresholds: []  # one refinement stage for each
always_kept: 32  # primitives of each kind that pass any threshold
rescore: false  # each stage has class and quality outputs
residual_scores: ${extras.residual_scores}  # which correct the scores before them
quality_power: ${extras.quality_power}  # ranking score = objectness x class probability x quality ^ this
choose: ${seeds.choose}
voting:
  _target_: sparse_cmr3d.models.Voting
  _partial_: true
  widths: [128, 128, 128]
  radius: 0.3
  neighbors: 16
  groups: 4
stage:
  _target_: sparse_cmr3d.models.Stage
  _partial_: true
  widths: [128, 64, 32]
  radius: 0.5
  neighbors: 32
