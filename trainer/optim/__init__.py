"""TensorFlow 1's update, on any executor: gradients -> stages -> accumulation -> stages -> rule -> post_updates."""
