"""Transport costs as a differentiable loss in JAX. This needs the `jax` extra."""

from functools import partial
from itertools import compress
from typing import TYPE_CHECKING

from barchan.runtime.extras import require
from barchan.spaces import Space
from barchan.spaces.losses import batch_shapes, evaluate

if TYPE_CHECKING:
    import jax
    from jax.typing import ArrayLike
else:
    jax = require("jax", "jax")

__all__ = ["cost"]


def cost(
    space: Space,
    x: "ArrayLike",
    y: "ArrayLike",
    a: "ArrayLike | None" = None,
    b: "ArrayLike | None" = None,
    *,
    n_jobs: int | None = -1,
) -> jax.Array:
    """The transport cost between masses `a` at points `x` and masses `b` at points `y`.

    It has first derivatives in all four, as `Space.gradient` defines them, and works under `jit` and `vmap`.
    The problems are solved on the CPU, in double precision.

    Parameters
    ----------
    space : Wasserstein or HellingerKantorovich
        With a blur, the cost is the debiased Sinkhorn divergence.
    x, y : arrays of shape (..., n, d) and (..., m, d)
        Leading axes are a batch, and broadcast.
    a, b : arrays of shape (..., n) and (..., m), optional
        Non-negative; 1/n and 1/m each by default. Pad clouds of different sizes with zero masses.
    n_jobs : int, default -1
        Threads for a batch; -1 uses every core.

    Returns
    -------
    array of the batch's shape

    Examples
    --------
    >>> x, y = np.array([[0.0, 0.0]]), np.array([[3.0, 4.0]])
    >>> value, slope = jax.value_and_grad(lambda x: cost(bc.Wasserstein(), x, y))(x)
    >>> value.item(), slope.tolist()
    (25.0, [[-6.0, -8.0]])
    """
    given = [None if each is None else jax.numpy.asarray(each) for each in (x, y, a, b)]
    shapes = batch_shapes(space, *(None if each is None else each.shape for each in given))
    dtype = jax.numpy.result_type(float, *(each for each in given if each is not None))
    arrays = (
        jax.numpy.broadcast_to(1 / shape[-1] if each is None else each, shape).astype(dtype)
        for each, shape in zip(given, shapes, strict=True)
    )
    return _cost(space, n_jobs, *arrays)


def _on_host(
    space: Space, n_jobs: int | None, arrays: tuple[jax.Array, ...], wanted: tuple[bool, ...]
) -> list[jax.Array]:
    """The cost, and its gradient in each of the wanted arrays."""
    dtype = arrays[0].dtype

    def solve(*arrays: jax.Array) -> list["ArrayLike"]:
        return [each.astype(dtype) for each in evaluate(space, arrays, wanted, n_jobs)]

    # A direct call needs no compiling, and lets barchan's errors through as they are.
    if not any(isinstance(each, jax.core.Tracer) for each in arrays):
        return [jax.numpy.asarray(each) for each in solve(*arrays)]
    shapes = [arrays[0].shape[:-2], *(each.shape for each in compress(arrays, wanted))]
    results = [jax.ShapeDtypeStruct(shape, dtype) for shape in shapes]
    return jax.pure_callback(solve, results, *arrays, vmap_method="broadcast_all")


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _cost(space: Space, n_jobs: int | None, *arrays: jax.Array) -> jax.Array:
    return _on_host(space, n_jobs, arrays, (False,) * 4)[0]


@partial(_cost.defjvp, symbolic_zeros=True)
def _cost_jvp(
    space: Space, n_jobs: int | None, arrays: tuple[jax.Array, ...], changes: tuple[jax.Array, ...]
) -> tuple[jax.Array, jax.Array]:
    wanted = tuple(not isinstance(each, jax.custom_derivatives.SymbolicZero) for each in changes)
    value, *gradients = _on_host(space, n_jobs, arrays, wanted)
    terms = (
        (gradient * change).sum(range(value.ndim, gradient.ndim))
        for gradient, change in zip(gradients, compress(changes, wanted), strict=True)
    )
    return value, sum(terms, jax.numpy.zeros_like(value))
