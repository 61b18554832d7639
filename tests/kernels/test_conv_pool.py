import pytest
import torch
from torch.nn import functional

from benchmarks.equality import differences
from neurocae.kernels.conv_pool import conv_pool


def plain(maps, weight, bias):
    return functional.max_pool3d(
        functional.conv3d(maps, weight, bias, padding=1).relu(), 2, ceil_mode=True
    )


def operands(scans, inputs, outputs, grid):
    """Small whole numbers: every sum is exact, and the pooling meets many ties."""
    torch.manual_seed(0)
    shapes = (scans, inputs, *grid), (outputs, inputs, 3, 3, 3), (outputs,)
    return [torch.randint(-2, 3, shape).float().requires_grad_() for shape in shapes]


def results(operator, tensors):
    output = operator(*tensors)
    direction = (torch.arange(output.numel()) % 7 - 3.0).view(output.shape)
    trainable = [tensor for tensor in tensors if tensor.requires_grad]
    return [output, *torch.autograd.grad(output, trainable, direction)]


def assert_same(one, other):
    torch.testing.assert_close(one, other, rtol=0, atol=0)


@pytest.mark.parametrize("autoencoder", [False, True])
@pytest.mark.parametrize("grid", [(24, 32, 24), (21, 3, 70)])
def test_outputs_and_gradients_equal_the_plain_networks(grid, autoencoder):
    assert max(differences(grid, autoencoder=autoencoder).values()) < 1e-4


@pytest.mark.parametrize("grid", [(1, 1, 1), (8, 6, 32), (7, 5, 33), (2, 9, 67), (13, 1, 2)])
@pytest.mark.parametrize(("scans", "inputs", "outputs"), [(1, 1, 10), (3, 10, 10), (2, 6, 13)])
def test_the_fused_operator_is_exact(scans, inputs, outputs, grid):
    tensors = operands(scans, inputs, outputs, grid)
    assert_same(results(conv_pool, tensors), results(plain, tensors))


@pytest.mark.parametrize("trainable", range(3))
def test_any_one_operand_may_be_the_only_one_with_a_gradient(trainable):
    tensors = operands(2, 1, 10, (5, 6, 7))
    for number, tensor in enumerate(tensors):
        tensor.requires_grad_(number == trainable)
    assert_same(results(conv_pool, tensors), results(plain, tensors))


def test_a_nan_is_not_lost_in_the_pooling():
    maps, weight, bias = (tensor.detach() for tensor in operands(1, 1, 10, (4, 4, 4)))
    maps[0, 0, 1, 1, 1] = torch.nan
    assert conv_pool(maps, weight, bias).isnan().all()


def test_the_wrong_number_of_channels_is_an_error():
    maps, weight, bias = operands(1, 10, 10, (4, 4, 4))
    with pytest.raises(RuntimeError, match="channels"):
        conv_pool(maps[:, :3], weight, bias)
