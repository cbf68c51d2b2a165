"""Exact Hellinger-Kantorovich transport, by an active-set method on forests.

In units of kappa, the dual problem is to minimise a.u + b.v subject to u_i v_j >= cos^2(d_ij). Each node
has a height h, with u = exp(h) at a source and v = exp(-h) at a target, so the constraints read
h_j - h_i <= c_ij = -log cos^2(d_ij). A node's weight, a u or b v, is the plan's marginal there.

An optimal plan is a forest of tight arcs. They fix a tree's heights up to one shift, which makes its
sources weigh as much as its targets; the flow on an arc is then the net weight on one side of it.
"""

from barchan.solvers.forest.solve import solve_unbalanced

__all__ = ["solve_unbalanced"]
