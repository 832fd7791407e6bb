"""What a scanner makes of a room."""
