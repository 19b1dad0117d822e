"""Networks, layers and losses, and the tools that prepare and inspect any Gluon block."""
