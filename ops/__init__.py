"""Point, voxel and box operators."""
