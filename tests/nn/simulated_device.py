"""A second device for a machine without a GPU, which finds tensors that were not moved.

Its tensors lie on the CPU, with a mark on their storage. As on a GPU, they do not mix with others,
but for scalars and indices, and they do not become NumPy arrays.
"""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

ELSEWHERE = torch.device("cpu", 1)
# These may take tensors of two devices. All but the last are how `Module.to` moves a parameter.
_CROSSING = ("_has_compatible_shallow_copy_type", "__set__", "copy_")


class SimulatedDevice(TorchFunctionMode):
    """Inside it, `ELSEWHERE` is a device. `n_calls` counts the operations that ran there."""

    n_calls = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name = function.__name__
        inputs = tree_leaves((args, kwargs))
        tensors = [value for value in inputs if isinstance(value, Tensor)]
        devices = [value for value in inputs if isinstance(value, torch.device)]
        is_elsewhere = any(map(_is_marked, tensors))
        if name == "__get__" and function.__self__ is Tensor.device and is_elsewhere:
            return ELSEWHERE
        result = function(*args, **kwargs or {})
        if name == "cpu":
            return result.clone()
        if name == "to" and (devices or len(tensors) > 1):
            is_elsewhere = ELSEWHERE in devices or any(map(_is_marked, tensors[1:]))
            result = result.clone()
        elif is_elsewhere and name not in _CROSSING:
            _check(name, args, tensors)
        if is_elsewhere or ELSEWHERE in devices:
            self.n_calls += 1
            for value in tree_leaves(result):
                if isinstance(value, Tensor) and name not in _CROSSING:
                    value.untyped_storage().is_elsewhere = True
        return result


def _is_marked(tensor):
    return hasattr(tensor.untyped_storage(), "is_elsewhere")


def _check(name, args, tensors):
    if name in ("numpy", "__array__"):
        raise RuntimeError("A tensor on another device cannot become an array.")
    if name in ("__getitem__", "__setitem__"):
        tensors = [value for value in (args[0], *args[2:]) if isinstance(value, Tensor)]
    if any(tensor.ndim and not _is_marked(tensor) for tensor in tensors):
        raise RuntimeError(f"{name} got tensors on two devices.")
