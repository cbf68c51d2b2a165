"""Exact Hellinger-Kantorovich transport, by an active-set method on forests.

In units of kappa, the dual problem is to minimise a.u + b.v subject to u_i v_j >= cos^2(d_ij). Each node
has a log potential h, with u = exp(h) at a source and v = exp(-h) at a target, so the constraints read
h_j - h_i <= c_ij = -log cos^2(d_ij). The plan's marginal at a node is a u or b v.

An optimal plan is a forest of tight arcs. They fix a tree's log potentials up to one shift, which balances
its sources' and targets' marginals; the flow on an arc is then the net supply on one side of it.
"""

from barchan.solvers.forest.solve import solve_unbalanced

__all__ = ["solve_unbalanced"]
