# Each target does its own set-up. A sourced ROS 2 is used if there is one, and pinned wheels otherwise.

SHELL := bash
.SHELLFLAGS := -o pipefail -c
PYTHON ?= python3
VENV := $(shell $(PYTHON) scripts/environment.py --where)
SET_UP := $(PYTHON) scripts/environment.py
IN_WORKSPACE := source install/local_setup.bash &&

export PATH := $(VENV)/bin:$(PATH)
export POINTSCENE_ENV := $(VENV)
export ROS_AUTOMATIC_DISCOVERY_RANGE := LOCALHOST
ifeq ($(ROS_DISTRO),humble)  # It has no discovery range.
export ROS_LOCALHOST_ONLY := 1
endif
ifndef ROS_DISTRO
export AMENT_PREFIX_PATH := $(VENV)
endif

.NOTPARALLEL:
.PHONY: demo test acceptance benchmark gpu-check weights lint deps build environment test-environment

demo: environment build  ## Run the node on a simulated room, and print what a subscriber receives
	@$(IN_WORKSPACE) bash scripts/demo.sh

test: lint build  ## Lint, check types, and run the tests through colcon
	colcon test --event-handlers console_direct+ --return-code-on-test-failure --ctest-args --no-tests=error \
		| sed -u 's/^1: //'

acceptance: test-environment build  ## The slow checks
	$(IN_WORKSPACE) python -m pytest -m acceptance

benchmark: environment build  ## Time every stage and interface
	$(IN_WORKSPACE) python -m benchmarks

gpu-check: test-environment build  ## The GPU's tests and benchmarks
	$(IN_WORKSPACE) python -m pytest -m gpu
	$(IN_WORKSPACE) python -m benchmarks --device cuda

weights: environment  ## Train the release weights on a GPU; see docs/training.md
	bash scripts/train_weights.sh runs/release $(MINUTES)

lint: test-environment
	ruff check .
	ruff format --check .
	mypy
	lint-imports --no-cache

deps:  ## In a ROS workspace: install what `colcon build` and the nodes need
	rosdep install --from-paths . --ignore-src -y
	$(SET_UP) fuse

build:
	colcon build --symlink-install --cmake-force-configure

environment:
	@$(SET_UP)

test-environment:
	@$(SET_UP) fuse view test
