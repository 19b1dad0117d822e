"""Where pixels come from: arrays, encoded files or a user's data set, behind one interface."""
