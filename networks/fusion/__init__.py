"""Runs of convolution, batch norm, ReLU, addition and max pooling, as fused pieces of a traced graph.

`graph` takes the place of MXNet's compiled graph. `plan` picks the nodes, `layers` computes each, `piece` runs
them forward and backward, and `kernels` has the arithmetic. MXNet runs the rest, and keeps the parameters.
"""
