"""Set up the Python environment that the Makefile and the installed nodes run in, outside the repository.

With a ROS installation sourced, the environment sees the system's packages and adds only what they lack. Without one
it also holds ROS itself, from pinned wheels. POINTSCENE_ENV names another place for it, or an existing environment.
"""

import argparse
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
ROS_DISTRO = os.environ.get("ROS_DISTRO", "")
CPU_TORCH = "torch==2.13.0+cpu"
CPU_TORCH_INDEX = "https://download.pytorch.org/whl/cpu"
TRITON = "triton==3.6.0"


def location() -> Path:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
    name = f"{ROS_DISTRO or 'wheels'}-python{sys.version_info.major}.{sys.version_info.minor}"
    return Path(os.environ.get("POINTSCENE_ENV") or data / "pointscene" / name).absolute()


def read_project(folder: Path, install: list[str]) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:  # Python 3.10 reads no TOML by itself.
        if not (reader := folder / "pointscene-toml").exists():
            subprocess.run([*install, "--target", str(reader), "tomli"], check=True)
        sys.path.append(str(reader))
        import tomli as tomllib
    return tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def requirements(project: dict[str, Any], extras: list[str]) -> list[str]:
    wanted = project["dependencies"] + [line for extra in extras for line in project["optional-dependencies"][extra]]
    if not ROS_DISTRO:
        wanted += [line for line in (ROOT / "scripts/ros-wheels.txt").read_text().splitlines() if line[0] != "#"]
    return wanted


def set_up(folder: Path, extras: list[str]) -> None:
    python, record = folder / "bin/python", folder / "pointscene-requirements.txt"
    install = [str(python), "-m", "pip", "install", "-qq"]
    if not (folder / "bin/pip").exists():
        shared = ["--system-site-packages"] if ROS_DISTRO else []
        subprocess.run([sys.executable, "-m", "venv", *shared, folder], check=True)
    wanted = requirements(read_project(folder, install), extras)
    if record.exists() and set(wanted) <= set(record.read_text().splitlines()):
        return

    def version(package: str) -> str:
        probe = f"import importlib.metadata as m; print(m.version({package!r}))"
        return subprocess.run([python, "-c", probe], capture_output=True, text=True).stdout.strip()

    print(f"Setting up {folder}, which takes a few minutes", flush=True)
    # pip's usual PyTorch brings gigabytes of CUDA libraries. A CPU build comes from pip's own sources, or PyTorch's.
    if not (version("torch") or has_gpu()) and subprocess.run([*install, CPU_TORCH], capture_output=True).returncode:
        subprocess.run([*install, CPU_TORCH, "--index-url", CPU_TORCH_INDEX], check=True)
    subprocess.run([*install, *wanted, *kept(version("torch"), version("numpy"))], check=True)
    if "test" in extras and platform.machine() == "x86_64" and not version("triton"):
        subprocess.run([*install, TRITON], check=True)  # Its interpreter tests the GPU kernels on a CPU.
    if not ROS_DISTRO:
        blank_dead_include_paths(folder)
    record.write_text("\n".join(wanted))


def kept(torch: str, numpy: str) -> list[str]:
    """Pins for the installed versions, which may be empty.

    ROS's messages and PyTorch were built for the installed NumPy, and work with any later one of its major version.
    """
    return [f"torch=={torch}"] * bool(torch) + [f"numpy=={numpy.partition('.')[0]}.*"] * bool(numpy)


def has_gpu() -> bool:
    return (
        bool(shutil.which("nvidia-smi")) and subprocess.run(["nvidia-smi", "-L"], capture_output=True).returncode == 0
    )


def blank_dead_include_paths(folder: Path) -> None:
    """The ROS wheels' CMake files name folders of the machine that built them, and CMake refuses missing folders."""
    for path in folder.glob("share/*/cmake/*generator_pyExport.cmake"):
        path.write_text(re.sub(r'"/opt/python/[^"]*"', '""', path.read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extras", nargs="*", help="optional dependencies from pyproject.toml")
    parser.add_argument("--where", action="store_true", help="print the environment's folder and change nothing")
    args = parser.parse_args()
    if args.where:
        print(location())
        return
    try:
        set_up(location(), args.extras)
    except subprocess.CalledProcessError:
        sys.exit(f"Could not set up {location()}: see the error above.")


if __name__ == "__main__":
    main()
