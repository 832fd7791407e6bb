train_rooms: 128000
classes: all
oriented: true
sensors: all
