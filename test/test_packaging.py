import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from packaging.requirements import Requirement

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
MANIFEST = ElementTree.parse(ROOT / "package.xml").getroot()

PACKAGE_OF_MODULE = {"PIL": "pillow", "yaml": "pyyaml", "lzf": "python-neo-lzf", "tf2_ros": "tf2_ros_py"}
OPTIONAL = {"open3d", "pye57", "triton", "pointnet2_ops", "MinkowskiEngine", "nvblox_msgs", "moveit_msgs"}
OPTIONAL |= {"viser", "websockets"}


def packages_imported_in(*folders):
    modules = set()
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    return {PACKAGE_OF_MODULE.get(name, name) for name in modules - sys.stdlib_module_names - OPTIONAL}


def python_dependencies():
    return {re.match(r"[\w-]+", line)[0] for line in PROJECT["dependencies"]} | {"pointscene_core"}


def test_the_core_imports_only_declared_libraries_and_no_ros():
    assert packages_imported_in("pointscene_core") <= python_dependencies()


def test_package_xml_declares_every_ros_package_that_the_nodes_import():
    declared = {item.text for item in MANIFEST if item.tag in ("name", "depend", "exec_depend")}
    assert packages_imported_in("pointscene_ros", "launch") <= declared | python_dependencies()


def test_the_versions_agree_and_any_installed_pytorch_will_do():
    assert MANIFEST.findtext("version") == PROJECT["version"]
    assert "torch" in PROJECT["dependencies"]


def test_pip_replaces_the_coverage_that_ubuntu_ships_since_numba_fails_on_it():
    (coverage,) = (each for each in map(Requirement, PROJECT["dependencies"]) if each.name == "coverage")
    assert list(coverage.specifier.filter(["6.2", "7.4.4", "7.6.1"])) == ["7.6.1"]


@pytest.mark.acceptance
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_command_parses_a_room_outside_the_checkout(source, tmp_path, furnished_points):
    pip, package = [sys.executable, "-m", "pip", "--quiet"], f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("pointscene-*-py3-none-any.whl")
    subprocess.run([*pip, "install", "--no-deps", "--target", tmp_path / "site", package], check=True)
    np.save(tmp_path / "room.npy", furnished_points)
    command = [tmp_path / "site/bin/pointscene", "parse", "room.npy", "--out", "out"]
    subprocess.run(command, check=True, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path / "site")})
    scene = json.loads((tmp_path / "out/room/scene.json").read_text())
    assert scene["objects"] and scene["walls"]
