"""Machines that are not a developer's: old packages, folders that cannot be written, no compiler."""

import os
import runpy
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
import torch

from pointscene_core import installation
from pointscene_core.errors import InputError
from pointscene_core.ops import backend, toolchain

ROOT = Path(__file__).parents[1]
NOWHERE = "/dev/null/nowhere"  # Not even root can make it.


def python(script, folder, **variables):
    kept = {name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    command = [sys.executable, "-c", script]
    return subprocess.run(command, cwd=folder, env=kept | variables, capture_output=True, text=True)


@pytest.fixture
def read_only(tmp_path):
    """A copy of the package in which files block the caches' folders, since permissions do not stop root."""
    copy = tmp_path / "site/pointscene_core"
    shutil.copytree(ROOT / "pointscene_core", copy, ignore=shutil.ignore_patterns("__pycache__", "*.safetensors"))
    for package in copy.rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    (copy / "probe.py").write_text("import numba\nanswer = numba.njit(cache=True)(lambda: 42)()")
    return copy.parent


@pytest.mark.parametrize("temporary", ["free", "open to others", "missing"])
def test_kernels_run_in_a_read_only_installation_without_a_home(read_only, tmp_path, temporary):
    folder = tmp_path / f"pointscene-kernels-{os.getuid()}"
    if temporary == "open to others":
        folder.mkdir()
        folder.chmod(0o777)
    script = "import numba, pointscene_core.probe as probe; print(probe.answer)"
    result = python(script, read_only, HOME=NOWHERE, TMPDIR=NOWHERE if temporary == "missing" else str(tmp_path))
    assert result.stdout == "42\n", result.stderr
    (line,) = result.stderr.splitlines()
    assert "set NUMBA_CACHE_DIR" in line
    assert any(folder.rglob("*.nbi")) == (str(folder) in line) == (temporary == "free")


def test_a_writable_home_is_used_without_a_word(read_only, tmp_path):
    result = python("import pointscene_core.probe", read_only, HOME=str(tmp_path))
    assert (result.returncode, result.stderr) == (0, "")
    assert any((tmp_path / ".cache").rglob("*.nbi"))


def test_too_old_a_pytorch_gets_one_line(tmp_path):
    script = (
        "import sys, torch; torch.__version__ = '2.1.0a0+41361538.nv23.06'\n"
        "from pointscene_core.cli.main import main; sys.exit(main(['demo']))"
    )
    result = python(script, tmp_path, PYTHONPATH=str(ROOT))
    assert result.returncode == 1
    assert result.stderr == "pointscene: PyTorch 2.1.0a0+41361538.nv23.06 is too old: install 2.4 or later\n"


def test_versions_are_compared_by_their_numbers(monkeypatch):
    for version in "2.4.0a0+07cecf4168.nv24.05", "2.10.0+cpu", "3.0":
        monkeypatch.setattr(torch, "__version__", version)
        installation.check_pytorch()
    monkeypatch.setattr(torch, "__version__", "1.13.1")
    with pytest.raises(InputError, match="too old"):
        installation.check_pytorch()


@pytest.fixture
def triton(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("CC", raising=False)
    toolchain.triton_works.cache_clear()
    yield pytest.importorskip("triton")
    toolchain.triton_works.cache_clear()


@pytest.mark.parametrize("lack", ["imported", "older than 3.2", "C compiler", "Python.h", "no folder", "cannot start"])
def test_a_gpu_without_working_triton_gets_plain_operators_and_one_reason(triton, monkeypatch, caplog, lack):
    if lack == "imported":
        monkeypatch.setitem(sys.modules, "triton", None)
    elif lack == "older than 3.2":
        monkeypatch.setattr(triton, "__version__", "3.1.0")
    elif lack == "C compiler":
        monkeypatch.setenv("PATH", NOWHERE)
    elif lack == "Python.h":
        monkeypatch.setattr(sysconfig, "get_path", lambda *_: NOWHERE)
    elif lack == "no folder":
        monkeypatch.setenv("TRITON_CACHE_DIR", NOWHERE)
        monkeypatch.setenv("TMPDIR", NOWHERE)
    elif torch.cuda.is_available():
        pytest.skip("Triton finds a driver here")
    assert [backend.family(torch.device("cuda")) for _ in range(2)] == ["reference"] * 2
    (message,) = caplog.messages
    assert lack in message and "slower" in message


@pytest.mark.parametrize(("setup", "start"), [("", "pointscene: "), ("logging.basicConfig()", "WARNING:pointscene:")])
def test_a_warning_reaches_a_program_that_has_imported_ros_launch(setup, start):
    pytest.importorskip("launch_ros", reason="launch comes with a ROS installation")
    code = f"import logging, launch_ros\n{setup}\nfrom pointscene_core.installation import say\nsay('heard')"
    (line,) = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.splitlines()
    assert line.startswith(start) and line.endswith("heard")


def test_tritons_cache_moves_out_of_a_home_that_cannot_be_written(triton, monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", "")
    monkeypatch.setenv("TRITON_HOME", NOWHERE)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    toolchain.triton_works()
    assert Path(triton.runtime.cache.get_cache_manager("00").put("kernel", "name")).is_relative_to(tmp_path)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_complete_toolchain_gets_the_tuned_kernels(triton):
    assert backend.family(torch.device("cuda")) == "gpu"


def test_the_set_up_may_raise_ubuntus_numpy_but_keeps_its_interface_and_pytorch():
    kept = runpy.run_path(str(ROOT / "scripts/environment.py"))["kept"]
    assert kept("2.5.0a0+872d972e41.nv24.8", "1.21.5") == ["torch==2.5.0a0+872d972e41.nv24.8", "numpy==1.*"]
    assert kept("", "") == []


@pytest.mark.acceptance
@pytest.mark.parametrize("version", ["6.2", "7.4.4"])  # Ubuntu 22.04 and 24.04
def test_installing_beside_ubuntus_coverage_gives_a_parser_that_imports(tmp_path, version):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "install", "--target", tmp_path / "apt", f"coverage=={version}"], check=True)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    (packages,) = tmp_path.glob("env/lib/python*/site-packages")
    folders = [str(tmp_path / "apt"), *(folder for folder in sys.path if folder.endswith("-packages"))]
    (packages / "system.pth").write_text("\n".join(folders))
    subprocess.run([tmp_path / "env/bin/python", *pip[1:], "install", ROOT], check=True)
    subprocess.run([tmp_path / "env/bin/python", "-c", "import pointscene_core.parser"], check=True, cwd=tmp_path)
