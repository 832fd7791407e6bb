"""The settings' schema, and composing a config from a command line."""
