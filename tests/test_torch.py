from functools import partial

import pytest

import barchan as bc

torch = pytest.importorskip("torch")
cost = pytest.importorskip("barchan.torch").cost

W2 = bc.Wasserstein()


@pytest.mark.parametrize("space", [W2, bc.HellingerKantorovich(1.5), bc.Wasserstein(0.3)], ids=repr)
def test_a_broadcast_batch_passes_gradcheck(space, rng):
    shapes = (2, 1, 4, 2), (3, 3, 2), (4,), (2, 3, 3)
    inputs = [torch.tensor(rng.uniform(0.2, 1, shape), requires_grad=True) for shape in shapes]
    assert cost(space, *inputs).shape == (2, 3)
    assert torch.autograd.gradcheck(partial(cost, space), inputs, eps=1e-5, fast_mode=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_low_precision_gives_a_single_precision_loss_and_gradients_of_its_own_type(dtype):
    x = torch.zeros((1, 2), dtype=dtype, requires_grad=True)
    loss = cost(W2, x, torch.tensor([[384, 512]]))
    loss.backward()
    assert (loss.dtype, loss.item()) == (torch.float32, 640**2)
    assert (x.grad.dtype, x.grad.tolist()) == (dtype, [[-768, -1024]])


def test_an_empty_bin_of_a_histogram_learns():
    bins, masses = torch.arange(3.0)[:, None], torch.tensor([1.0, 0, 0], requires_grad=True)
    cost(W2, bins, torch.tensor([[2.0]]), masses).backward()
    assert masses.grad.tolist() == [0, -3, -4]


def test_a_second_derivative_is_an_error_and_not_zero():
    x = torch.rand((3, 2), requires_grad=True)
    with pytest.raises(RuntimeError, match="first derivatives only"):
        torch.autograd.grad(cost(W2, x, torch.ones((3, 2))), x, create_graph=True)
