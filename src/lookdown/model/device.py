"""Where the network runs, and in what precision."""

import os

import torch


def pick_device() -> torch.device:
    """CUDA (this process's card under torchrun), else Apple's GPU, else the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16 itself; emulated, it is far slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def autocast(device: torch.device) -> torch.autocast:
    """Mixed precision where the hardware has it. Heads keep coordinates in float32 under it."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bf16(device))
