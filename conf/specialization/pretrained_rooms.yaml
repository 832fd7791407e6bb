train_rooms: 400000
classes: all
oriented: true
sensors: all
damage: 1.35
clutter: 1.3
