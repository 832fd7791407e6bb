train_rooms: 128000
classes: all
oriented: true
sensors: all
damage: 1.25
clutter: 1.15
