"""The command line: flags become settings, and settings choose a mode."""
