"""Where a network runs, and at which precision."""

import os

import torch

from sparse_cmr3d.errors import InputError


def find_device(name: str | torch.device = "auto") -> torch.device:
    """``auto`` is a GPU if there is one. Under `torchrun`, ``cuda`` is this process's own."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise InputError(f"cannot use device {name}: {str(error).splitlines()[0]}") from None
    return device


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """Under ``bf16`` the features are bfloat16. Coordinates stay float32."""
    if precision not in ("fp32", "bf16"):
        raise InputError(f"precision must be fp32 or bf16, not {precision!r}")
    return torch.autocast(device.type, torch.bfloat16, precision == "bf16", cache_enabled=False)


def synchronize(device: torch.device) -> None:
    if device.type != "cpu":
        torch.accelerator.synchronize(device)
