"""Figures of fields, embeddings and modes."""
