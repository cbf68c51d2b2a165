"""The Wasserstein and Hellinger-Kantorovich geometries behind one interface."""
