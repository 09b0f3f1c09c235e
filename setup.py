"""`pip install .` gives the library and the CLI, as pyproject.toml describes. colcon builds from CMakeLists.txt."""

from setuptools import setup

setup()
