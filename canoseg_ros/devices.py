"""Where networks run."""

import torch

from canoseg_ros.errors import CanosegError


def torch_device(name: str) -> torch.device:
    """Resolve `auto`, `cpu` or `cuda`."""
    if name == "cpu":
        return torch.device("cpu")
    if torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        raise CanosegError(f"device is 'cuda', but PyTorch {torch.__version__} finds no GPU; use 'auto' or 'cpu'")
    return torch.device("cpu")
