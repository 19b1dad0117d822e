"""TensorFlow 1's update, on NumPy arrays: gradients -> stages -> accumulation -> stages -> rule -> followers."""
