"""opkiln.torch against PyTorch's own operators."""

import unittest

import opkiln
import torch
from opkiln.torch import DepthwiseConv2d, LocallyConnected2d
from torch.nn.functional import unfold
from torch.testing import assert_close


def with_unfold(layer, x):
    height, width, _, *window, outputs = layer.weight.shape
    columns = unfold(x, window, padding=layer.padding[:2], stride=layer.stride)
    y = torch.einsum("nkp,pko->nop", columns, layer.weight.reshape(height * width, -1, outputs))
    return y.reshape(-1, outputs, height, width) + layer.bias


def with_two_derivatives(function, x, parameters):
    x = x.detach().requires_grad_()
    y = function(x)
    first = torch.autograd.grad(y.square().mean(), [x, *parameters], create_graph=True)
    return y, first, torch.autograd.grad(sum(g.square().sum() for g in first), [x, *parameters])


class Layers(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(1)

    def test_depthwise_has_the_state_and_the_gradients_of_conv2d(self):
        for window in (31, 1, 15, 1), ((3, 5), (2, 1), (0, 2), (1, 2)), ((4, 2), 1, "same", 3):
            with self.subTest(window):
                theirs, ours = torch.nn.Conv2d(6, 6, *window, groups=6), DepthwiseConv2d(6, *window)
                ours.load_state_dict(theirs.state_dict())
                x = torch.randn(2, 6, 23, 50)[..., ::2]
                results = [with_two_derivatives(f, x, [f.weight, f.bias]) for f in (ours, theirs)]
                assert_close(*results, rtol=1e-4, atol=1e-5)
                assert_close(ours(x[0]), theirs(x[0]), rtol=1e-4, atol=1e-5)

    def test_autocast_with_channels_last(self):
        layer, x = DepthwiseConv2d(8, 3), torch.randn(2, 8, 6, 6)
        with torch.autocast("cpu"):
            y = layer(x.contiguous(memory_format=torch.channels_last))
        self.assertTrue(y.is_contiguous(memory_format=torch.channels_last))
        assert_close(y, layer(x).bfloat16(), rtol=0.02, atol=0.02)

    def test_local(self):
        layer, x = LocallyConnected2d(3, 5, (9, 8), (3, 2), (2, 1), 1), torch.randn(4, 3, 9, 8)
        functions = layer, lambda given: with_unfold(layer, given)
        results = [with_two_derivatives(f, x, [layer.weight, layer.bias]) for f in functions]
        assert_close(*results, rtol=1e-4, atol=1e-5)

    def test_opcheck(self):
        x, window = torch.randn(2, 4, 6, 5, requires_grad=True), ([1, 1], [1, 1], [1, 1])
        for family, size in ("depthwise", (4, 1, 3, 3)), ("local", (6, 5, 4, 3, 3, 4)):
            weight, bias = torch.randn(size, requires_grad=True), torch.randn(4, requires_grad=True)
            gradient = torch.randn_like(x, requires_grad=True)
            for suffix, arguments in {
                "": (x, weight, bias),
                "_backward_data": (gradient, weight, list(x.shape)),
                "_backward_filter": (x, gradient, list(size)),
            }.items():
                with self.subTest(family + suffix):
                    operator = getattr(torch.ops.opkiln, family + suffix).default
                    outcomes = torch.library.opcheck(operator, (*arguments, *window))
                    self.assertEqual(set(outcomes.values()), {"SUCCESS"})

    def test_compile(self):
        net = torch.nn.Sequential(DepthwiseConv2d(4, 3, 2, 1), LocallyConnected2d(4, 2, 4, 3))
        compiled = torch.compile(net, fullgraph=True)
        for batch in 2, 3:
            x = torch.randn(batch, 4, 8, 8)
            gradients = [
                torch.autograd.grad(f(x).sum(), [*net.parameters()]) for f in (compiled, net)
            ]
            assert_close(*gradients)

    def test_refusals(self):
        layer = DepthwiseConv2d(4, 3)
        with self.assertRaisesRegex(opkiln.Error, "has 3 channels"):
            layer(torch.randn(1, 3, 5, 5))
        with self.assertRaisesRegex(opkiln.Error, "but the input is torch.float16"):
            layer(torch.randn(1, 4, 5, 5).half())
        with self.assertRaisesRegex(opkiln.Error, "must be float32"):
            layer.double()(torch.randn(1, 4, 5, 5).double())
