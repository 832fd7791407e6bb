"""Backbones turn points into features."""
