"""Questions about passages, whose answers are spans of them."""
