#!/usr/bin/env bash
# Three processes: one plays a simulated room, one parses it, and one prints the scene that it receives.
set -euo pipefail
programs=$(dirname "$0")/../install/pointscene_ros/lib/pointscene_ros
own_topics=(--ros-args -r "__ns:=/pointscene_demo_$$")

trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
"$programs/play" "${own_topics[@]}" &
"$programs/scene_parser" "${own_topics[@]}" &
"$programs/print_scene" "${own_topics[@]}" &
wait -n  # The first to end is print_scene, unless another has failed.
