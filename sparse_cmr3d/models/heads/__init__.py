"""Heads turn features into scored boxes."""
