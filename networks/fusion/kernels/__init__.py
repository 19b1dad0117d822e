"""The compiled loops. They work on channels-last maps, on vectors of 16 channels at a time."""
