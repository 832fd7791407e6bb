# @package backbone
defaults: [pointnet2]
