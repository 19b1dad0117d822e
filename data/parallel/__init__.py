"""Line-aligned text in two languages: finding it, reading it, cutting it into pieces and batching it."""
