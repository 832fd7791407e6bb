"""Backbones, voting branches, context modules and the cascade."""
