"""The training loop and its parts. `load_policy` opens what a run saved."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rl_modules.policy import load_policy

__all__ = ["load_policy"]


def __getattr__(name: str) -> Any:
    # Lazy, so that the renderer and the flag parser start without importing torch.
    if name == "load_policy":
        from rl_modules.policy import load_policy

        return load_policy
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
