"""Where the network runs, and in what precision."""

import torch
from llvmlite.binding import get_host_cpu_features

from isingbench.solvers.evae.parameters import EvaeParams


def choose_device(params: EvaeParams) -> torch.device:
    if params.device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    return torch.device(params.device)


def choose_precision(params: EvaeParams, device: torch.device) -> torch.dtype:
    """bfloat16 is over twice as fast as float32 with instructions for it, and slower without."""
    if params.precision != "auto":
        return torch.bfloat16 if params.precision == "bfloat16" else torch.float32
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = get_host_cpu_features().get("avx512bf16", False)
    return torch.bfloat16 if native else torch.float32
