"""The shapes of the things that stand in rooms."""
