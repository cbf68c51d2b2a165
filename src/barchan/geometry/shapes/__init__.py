"""Meshes whose shape changes: their cells, boundaries and patches, and morphing one onto another."""
