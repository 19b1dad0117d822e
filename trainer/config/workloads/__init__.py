"""The settings that belong to one task or one kind of data, a section each."""
