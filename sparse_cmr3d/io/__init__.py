"""A file a format: scans in, labels in and out, and other code's checkpoints."""
