defaults: [pointnet2, _self_]

towers: 4
