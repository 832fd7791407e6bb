train_rooms: 400000
classes: all
oriented: true
sensors: all
damage: 1.25
clutter: 1.15
