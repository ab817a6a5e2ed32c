"""The parts of `graph_sampler`. A set of causes is a bit mask, and a graph is one for each node.

Only `weights` can be imported without numba. Numba's cache doesn't notice a change to a function
in another file: after editing one, delete this folder's `__pycache__`.
"""
