"""Showing what was found: tables, pictures, pages and meshes."""
