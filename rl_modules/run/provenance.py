"""The package versions recorded with runs, policies and datasets."""

import platform
from importlib import metadata

# Physics and rewards change with these, under an unchanged task id.
SIMULATOR_PACKAGES = ("mujoco", "gymnasium-robotics")
_PACKAGES = ("mpi-gcrl", "torch", "numpy", "mpi4py", "gymnasium", *SIMULATOR_PACKAGES)


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: _version(name) for name in _PACKAGES}


def simulator_warning(what: str, recorded: dict[str, str]) -> str | None:
    changes = [
        f"{name} {recorded[name]} (here {_version(name)})"
        for name in SIMULATOR_PACKAGES
        if recorded.get(name, _version(name)) != _version(name)
    ]
    return f"warning: {what} was made with {', '.join(changes)}, so the physics may differ" if changes else None


def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"
