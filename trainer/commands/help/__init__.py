"""--help and docs/settings.md, both generated from the definitions of the settings."""
