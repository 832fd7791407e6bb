"""From what a scanner wrote to what a model expects: reading, finding the frame, levelling."""
