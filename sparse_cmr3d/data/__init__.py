"""Scenes, and the datasets that hold them."""
