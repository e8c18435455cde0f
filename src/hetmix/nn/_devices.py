"""Where networks run, and keeping torch's global state as the user left it."""

import re
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch

from hetmix._utils import HetmixError

CPU = torch.device("cpu")
# All threads share torch's random generator, so one at a time seeds and uses it.
_RANDOM_LOCK = threading.RLock()


def on_cpu() -> AbstractContextManager[Any]:
    """Make new tensors on the CPU, whatever default the user has set. The mode costs time."""
    return nullcontext() if torch.get_default_device() == CPU else CPU  # type: ignore[no-any-return]


def find_device(device: Any) -> torch.device | None:
    """The device of this name, or None if this machine lacks it."""
    name = str(device)
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return CPU
    match = re.fullmatch(r"cuda(?::(\d+))?", name)
    if not match:
        raise HetmixError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', not {device!r}.")
    if not torch.cuda.is_available() or int(match[1] or 0) >= torch.cuda.device_count():
        return None
    return torch.device("cuda", int(match[1] or torch.cuda.current_device()))


def training_device(device: Any) -> torch.device:
    """The device of this name. Unlike in prediction, a missing GPU is an error."""
    resolved = find_device(device)
    if resolved is None:
        raise HetmixError(
            f"device is {device!r}, but torch finds no such GPU. Use 'auto' or 'cpu'."
        )
    return resolved


@contextmanager
def isolated(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Seed torch, use float32 and enable gradients. Restore torch's state on exit."""
    gpus = [device.index] * (device.type == "cuda")
    with (
        _RANDOM_LOCK,
        on_cpu(),
        torch.random.fork_rng(gpus, device_type="cuda"),
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast(device.type, enabled=False),
    ):
        torch.default_generator.manual_seed(seed)
        for index in gpus:
            torch.cuda.default_generators[index].manual_seed(seed)
        dtype = torch.get_default_dtype()
        torch.set_default_dtype(torch.float32)
        try:
            yield
        finally:
            torch.set_default_dtype(dtype)


@contextmanager
def without_subnormals() -> Iterator[None]:
    """Flush subnormal floats to zero inside the block.

    Adam's moments for a dead unit decay into subnormals, which are very slow on a CPU.
    """
    was_flushing = float(torch.tensor(1e-30, dtype=torch.float32) * 1e-10) == 0
    # Workers that start while the flag is set would keep it for good.
    torch.ones(2**16 * torch.get_num_threads()).sum()
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)
