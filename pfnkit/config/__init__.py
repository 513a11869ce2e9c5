"""From YAML files and overrides to a checked `Config`."""
