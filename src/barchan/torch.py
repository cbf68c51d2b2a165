"""Transport costs as a differentiable loss in PyTorch. This needs the `torch` extra."""

from functools import reduce
from typing import TYPE_CHECKING, Any

from barchan.runtime.extras import require
from barchan.spaces import Space
from barchan.spaces.losses import batch_shapes, evaluate

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "torch")

__all__ = ["cost"]


def cost(
    space: Space,
    x: torch.Tensor,
    y: torch.Tensor,
    a: torch.Tensor | None = None,
    b: torch.Tensor | None = None,
    *,
    n_jobs: int | None = -1,
) -> torch.Tensor:
    """The transport cost between masses `a` at points `x` and masses `b` at points `y`.

    It has first derivatives in all four, as `Space.gradient` defines them. The problems are solved on the
    CPU, in double precision, and the result goes to the inputs' device.

    Parameters
    ----------
    space : Wasserstein or HellingerKantorovich
        With a blur, the cost is the debiased Sinkhorn divergence.
    x, y : tensors of shape (..., n, d) and (..., m, d)
        Leading axes are a batch, and broadcast.
    a, b : tensors of shape (..., n) and (..., m), optional
        Non-negative; 1/n and 1/m each by default. Pad clouds of different sizes with zero masses.
    n_jobs : int, default -1
        Threads for a batch; -1 uses every core.

    Returns
    -------
    tensor of the batch's shape

    Examples
    --------
    >>> x = torch.zeros((1, 2), requires_grad=True)
    >>> loss = cost(bc.Wasserstein(), x, torch.tensor([[3.0, 4.0]]))
    >>> loss.backward()
    >>> loss.item(), x.grad.tolist()
    (25.0, [[-6.0, -8.0]])
    """
    given = [None if each is None else torch.as_tensor(each) for each in (x, y, a, b)]
    shapes = batch_shapes(space, *(None if each is None else tuple(each.shape) for each in given))
    tensors = (
        (torch.tensor(1 / shape[-1], dtype=torch.float64) if each is None else each).expand(shape)
        for each, shape in zip(given, shapes, strict=True)
    )
    present = [each for each in given if each is not None]
    # Half precision has too little range for a squared distance.
    dtype = reduce(torch.promote_types, (each.dtype for each in present), torch.float32)
    device = max((each.device for each in present), key=lambda device: device.type != "cpu")
    return _Cost.apply(space, n_jobs, torch.is_grad_enabled(), dtype, device, *tensors)


class _Cost(torch.autograd.Function):
    """The solve gives the gradients too, so the backward pass only scales them."""

    @staticmethod
    def forward(
        context: Any,
        space: Space,
        n_jobs: int | None,
        recording: bool,
        dtype: torch.dtype,
        device: torch.device,
        *tensors: torch.Tensor,
    ) -> torch.Tensor:
        wanted = [recording and each.requires_grad for each in tensors]
        arrays = [each.detach().cpu().double().numpy() for each in tensors]
        value, *gradients = (
            torch.from_numpy(each).to(dtype) for each in evaluate(space, arrays, wanted, n_jobs)
        )
        context.save_for_backward(
            *(
                gradients.pop(0).to(each.device) if want else None
                for each, want in zip(tensors, wanted, strict=True)
            )
        )
        return value.to(device)

    @staticmethod
    def backward(context: Any, weights: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("barchan.torch.cost has first derivatives only. Leave out create_graph=True.")

        def scaled(gradient: torch.Tensor) -> torch.Tensor:
            return gradient * weights.to(gradient.device)[(..., *[None] * (gradient.ndim - weights.ndim))]

        return (None,) * 5 + tuple(None if each is None else scaled(each) for each in context.saved_tensors)
