"""Turning a NumPy function of the parameters into an ONNX graph or an FMU.

The function is run once on a symbolic `Expression`, which records each operation. This package knows
nothing of surrogates: each online model states its own mathematics, in a method called `formula`.
"""
