"""`train.py` beside a plain Gluon script and PyTorch, on the same networks, batches and optimizers."""
