"""Correcting the boxes of scans in a browser."""
