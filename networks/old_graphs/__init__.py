"""Graphs that Gluon's `export` or the Module API saved: what they take and give, and how they become trainable."""
