import copy

import pytest
import torch
from torch import nn

from lookdown.model.depthwise import hasten_depthwise


@pytest.mark.parametrize(("kernel", "stride", "bias"), [(5, 1, False), (5, 2, False), (3, 2, True), (7, 1, True)])
@pytest.mark.parametrize(("kind", "error"), [(torch.float32, 1e-5), (torch.bfloat16, 2e-2)])
def test_results_and_gradients_are_those_of_pytorch(kernel, stride, bias, kind, error):
    torch.manual_seed(0)
    plain = nn.Conv2d(16, 16, kernel, stride, kernel // 2, groups=16, bias=bias)
    quick = copy.deepcopy(plain)
    hasten_depthwise(quick)
    assert type(quick) is not nn.Conv2d
    maps = torch.randn(2, 16, 11, 14).to(memory_format=torch.channels_last).requires_grad_()
    results = []
    for layer, seen in ((plain, maps), (quick, maps.to(kind))):
        out = layer(seen).float()
        results.append([out, *torch.autograd.grad(out.sin().sum(), [maps, *layer.parameters()])])
    for wanted, got in zip(*results, strict=True):
        assert (got - wanted).norm() < error * wanted.norm()
