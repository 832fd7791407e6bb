"""From what a scanner wrote to what a model expects: the frame, storeys, rooms and tiles."""
