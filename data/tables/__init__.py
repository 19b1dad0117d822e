"""Tables: from CSV and LIBSVM files as people save them to a network's inputs and targets."""
