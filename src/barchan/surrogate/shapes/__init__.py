"""Shapes that change with the parameters.

Fields are always learned on one set of nodes. A `MovingMesh` says where those nodes are, and a field's
level set says which of them lie in a solid.
"""
