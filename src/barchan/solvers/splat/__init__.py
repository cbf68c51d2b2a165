"""Rendering compact, anisotropic kernels on any set of nodes, and the gradient of that."""
