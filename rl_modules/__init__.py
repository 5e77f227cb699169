"""The training loop and its parts. `load_policy` opens what a run saved."""

from typing import TYPE_CHECKING, Any

from her_modules import old_names

if TYPE_CHECKING:
    from rl_modules.acting.policy import load_policy


old_names.install()
__all__ = ["load_policy"]


def __getattr__(name: str) -> Any:
    # Lazy, so that the renderer and the flag parser start without importing torch.
    if name == "load_policy":
        from rl_modules.acting.policy import load_policy

        return load_policy
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
