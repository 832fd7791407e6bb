# Smaller, tidier rooms than the default ones.
points: 8000
clutter: 0.3
damage: 0.3
max_area: 35
