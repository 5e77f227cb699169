import shutil
import zipfile
from pathlib import Path

from commands import ROOT, SHORT, launch, metrics, python


def test_the_wheel_holds_no_data_and_trains_from_any_folder(tmp_path):
    source, site, elsewhere = tmp_path / "source", tmp_path / "site", tmp_path / "else where"
    shutil.copytree(
        ROOT, source, ignore=shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "expert", "random")
    )
    for folder in (source, elsewhere):
        (folder / "offline_data" / "random" / "FetchReach").mkdir(parents=True)
        (folder / "offline_data" / "random" / "FetchReach" / "obs.npy").touch()
    python("-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    (wheel,) = tmp_path.glob("mpi_gcrl-*.whl")
    names = [name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name]
    assert {Path(name).suffix for name in names} == {".py", ".sbatch", ".c"}
    python("-m", "pip", "install", "--no-deps", "--target", site, wheel)

    installed = {"cwd": elsewhere, "variables": {"PYTHONPATH": str(site)}}
    assert python("-c", "import offline_data; print(offline_data.__file__)", **installed).stdout.startswith(str(site))
    assert Path(launch("slurm", "one-node", **installed).stdout.strip()).is_relative_to(site)
    launch("train", *SHORT, **installed)
    (run,) = (elsewhere / "runs").iterdir()
    assert len(metrics(run)) == 2
