from pathlib import Path

from setuptools import find_packages, setup

PACKAGES = ("launch", "rl_modules", "her_modules", "mpi_utils", "offline_data")

setup(
    name="mpi-gcrl",
    version="0.1.0",
    description="MPI-parallel goal-conditioned reinforcement learning",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    packages=find_packages(include=[pattern for name in PACKAGES for pattern in (name, f"{name}.*")]),
    package_data={
        "launch.slurm": ["*.sbatch"],
        "launch.tools.benchmarks": ["*.yaml"],
        "rl_modules.accel": ["*.c", "*.h"],
        "rl_modules.presets": ["*.yaml"],
    },
    include_package_data=False,  # generated datasets live beside the code
    install_requires=[
        "cloudpickle>=2",
        "gymnasium>=1.2,<2",
        "gymnasium-robotics>=1.4.2,<1.5",
        # Before 3.8.1 FetchPush starts 2 cm elsewhere; from 4 on the ant moves differently.
        "mujoco>=3.8.1,<4",
        "matplotlib>=3.8",
        "mpi4py>=4.1",
        "numpngw>=0.1.4",
        "numpy>=2.2",
        "pillow>=10",
        "pyyaml>=6",
        "scipy>=1.15",
        "torch>=2.11",
        "tqdm>=4.66",
        "wandb>=0.22",
    ],
    extras_require={
        # Never a plain dependency: mpi4py would prefer it to a cluster's own MPI.
        "mpich": ["mpich>=4.3"],
        "bench": ["sbx-rl>=0.28", "stable-baselines3>=2.6"],
        "lerobot": ["pyarrow>=16"],
        "metaworld": ["metaworld==3.0.0"],  # later ones pin an older MuJoCo
        "minari": ["minari[hdf5]>=0.5.3,<0.6"],
        "mp4": ["imageio>=2.34", "imageio-ffmpeg>=0.5"],
        "ogbench": ["ogbench>=1.2.2,<1.3", "dm_control>=1.0.44"],  # each dm_control asks for a MuJoCo of its own
        "onnx": ["onnx>=1.17", "onnxruntime>=1.20", "onnxscript>=0.5"],
        "panda": ["panda-gym>=3.0.7,<4"],
        "tune": ["optuna>=4.2"],
        "tensorboard": ["tensorboard>=2.18"],
        "dev": [
            "highway-env",
            "hypothesis",
            "import-linter",
            "mypy",
            "pytest",
            "pytest-timeout",
            "pytest-xdist",
            "ruff",
            "types-pyyaml",
            "types-tqdm",
        ],
    },
)
