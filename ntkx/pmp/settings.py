"""What a training run is given. It imports no JAX, so the command line can show the defaults."""

from dataclasses import dataclass

MODELS = ("pmp", "pmp-no-hint", "overwrite", "selective", "oracle")
PERSISTENT = MODELS[:2]


@dataclass(frozen=True)
class Settings:
    """Each step draws `batch` fresh episodes of `size` elements, with `updates` updates and as many queries."""

    model: str = "pmp"
    size: int = 5
    updates: int = 5
    width: int = 32
    steps: int = 8000
    batch: int = 16
    lr: float = 0.01
    seed: int = 0
