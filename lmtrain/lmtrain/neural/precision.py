"""The precision of matrix products: bfloat16 to train where that is fast, and float32 to score."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch


def trains_in_bfloat16(setting: str, device: torch.device) -> bool:
    """Under "auto", only on a CPU with bfloat16 instructions: any other would emulate them."""
    if setting != "auto":
        return setting == "bfloat16"
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def products_in(device: torch.device, *, bfloat16: bool) -> AbstractContextManager[object]:
    """The parameters, their gradients and the optimizer stay in float32 either way."""
    return torch.autocast(device.type, torch.bfloat16, enabled=bfloat16)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Keep products in float32. Left alone, torch lets a GPU round the factors in an LSTM to ten
    bits (TF32), and a host program may have allowed more.

    Only the `fp32_precision` settings are used: the older flags raise once those have been set.
    """
    backends: Any = torch.backends
    settings = (
        [backends.cuda.matmul, backends.cudnn.rnn]
        if device.type == "cuda"
        else [backends.mkldnn.matmul, backends.mkldnn.rnn]
    )
    rounding = [(s, s.fp32_precision) for s in settings if s.fp32_precision in ("tf32", "bf16")]
    try:
        for setting, _ in rounding:
            setting.fp32_precision = "ieee"
        with products_in(device, bfloat16=False):
            yield
    finally:
        for setting, before in rounding:
            setting.fp32_precision = "none"  # If it was inherited, it is so again.
            if setting.fp32_precision != before:
                setting.fp32_precision = before
