"""A network's frozen part is computed once for each sample, and its features are remembered.

Features are found by the sample's content, and dropped when a frozen parameter changes, so they are never stale. They
are always computed in groups of one size, so whether one was remembered changes no bit, and a resume is exact.
"""
