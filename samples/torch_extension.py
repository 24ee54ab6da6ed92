"""A PyTorch extension whose kernel reads B with the wrong stride, and so strays into the tensor
that the caching allocator put next to it. With "embed", a library kernel fails an assert instead.
"""

import os
import sys

import torch
from torch.utils.cpp_extension import load

if "embed" in sys.argv:
    table = torch.nn.Embedding(10, 96).cuda()
    rows = table(torch.tensor([1, 2, 10], device="cuda"))
    print((rows * 2).sum().item())
else:
    source = os.path.join(os.path.dirname(os.path.abspath(__file__)), "torch_extension.cu")
    load("product", [source], is_python_module=False)
    a, b = torch.ones(8, 16, device="cuda"), torch.ones(16, 8, device="cuda")
    neighbour = torch.full((16, 8), 100.0, device="cuda")
    print(torch.ops.sample.product(a, b)[3, 5].item())
