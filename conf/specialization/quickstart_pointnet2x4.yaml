defaults: [quickstart_pointnet2]
