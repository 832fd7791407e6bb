"""The voting head. VoteNet, MLCVNet, H3DNet, Context-H3D and CMR3D are settings of it."""
