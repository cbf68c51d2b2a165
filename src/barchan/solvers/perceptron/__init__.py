"""A small multilayer perceptron with a gated output, and its training by SOAP."""
