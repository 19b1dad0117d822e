"""Reading data and loading batches. What serves every kind of data is here; each kind has a package of its own."""
