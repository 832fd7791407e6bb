"""Float32 products as 1 x 1 convolutions, which torch gives to oneDNN.

It gives plain products to MKL, which runs them at half the speed on AMD's processors.
"""

import torch
from torch import Tensor
from torch.nn.functional import conv2d

# Below this many multiplications, setting a convolution up costs more than it saves.
_SMALL = 2**23


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    in_float32 = x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if not (in_float32 and torch.backends.mkl.is_available()) or x.numel() * len(weight) < _SMALL:
        return NotImplemented
    image = x.reshape(1, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
    rows = conv2d(image, weight[:, :, None, None], bias).permute(0, 2, 3, 1)
    return rows.reshape(*x.shape[:-1], len(weight))
