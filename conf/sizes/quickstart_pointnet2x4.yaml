# @package backbone
defaults: [quickstart_pointnet2]
