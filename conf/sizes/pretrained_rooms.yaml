# Also give data.meshes=DIR.
train_rooms: 128000
