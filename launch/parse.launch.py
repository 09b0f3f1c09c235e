"""The scene parser, with whatever feeds it: a mapper's topic, depth images, a file or a simulated room."""

import os
import shutil
from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.events.process import ProcessExited
from launch_ros.actions import Node

PACKAGE = "pointscene_ros"
CONFIG = Path(get_package_share_directory(PACKAGE)) / "config"
SWITCH = ["true", "false", "True", "False"]

# The map's topic and frame under each mapper's usual launch file. Parameters, where needed, are in config/mappers.
MAPPERS = {
    "none": ("cloud", "map"),
    "rtabmap": ("/rtabmap/cloud_map", "map"),
    "zed": ("/zed/zed_node/mapping/fused_cloud", "map"),
    "octomap": ("/octomap_point_cloud_centers", "map"),
    "fast_lio": ("/cloud_registered", "camera_init"),
    "voxblox": ("/voxblox_node/tsdf_pointcloud", "world"),
    "nvblox": ("/nvblox_node/mesh", "odom"),
}

# name: default, description, choices
ARGUMENTS = {
    "cloud": ("", "The map's topic; by default the mapper's usual one, or `cloud`", None),
    "mapper": ("none", "Preset for a mapper's topic and fields", list(MAPPERS)),
    "demo": ("false", "Play a simulated room", SWITCH),
    "file": ("", "Play this scan or bag", None),
    "fuse": ("false", "Build the map from depth images", SWITCH),
    "depth": ("depth/image_rect", "With fuse: the depth images' topic", None),
    "camera_info": ("", "With fuse: their camera info; by default `camera_info` beside the images", None),
    "odometry": ("", "With fuse: take poses from this topic instead of TF. With fast_lio: its odometry", None),
    "rviz": ("false", "Show the scene in RViz", SWITCH),
    "target_frame": ("", "Publish the scene in this frame; with fuse, build the map in it", None),
    "model": ("", "both, pq or doctr", None),
    "weights": ("", "A folder of weights in place of the shipped ones", None),
    "autostart": ("", "With false, the parser waits for a lifecycle manager, such as Nav2's", ["", *SWITCH]),
    "params_file": ("", "A YAML file of parameters for the nodes", None),
    "namespace": ("", "The nodes' namespace", None),
    "use_sim_time": ("false", "Follow /clock", SWITCH),
}


def large_cloud_profile() -> dict[str, str]:
    """The environment for fastdds.xml, unless the user has set up Fast DDS, or /dev/shm is as small as Docker's."""
    if any(name.startswith(("FASTRTPS_", "FASTDDS_")) for name in os.environ):
        return {}
    if os.environ.get("ROS_LOCALHOST_ONLY") == "1":  # On Humble, the profile's UDP transport would reach the network.
        return {}
    if not Path("/dev/shm").is_dir() or shutil.disk_usage("/dev/shm").free < 2**30:
        return {}
    return dict.fromkeys(
        ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"), str(CONFIG / "fastdds.xml")
    )


def existing(argument: str, text: str) -> Path:
    path = Path(text).expanduser().absolute()
    if not path.exists():
        raise FileNotFoundError(f"{argument}:={text} does not exist: looked for {path}")
    return path


def end_on_failure(event: ProcessExited, context: LaunchContext) -> None:
    """The other nodes would wait for ever, and the cause would scroll away."""
    if event.returncode and not context.is_shutdown:
        raise RuntimeError(f"{event.process_name} has failed: see its error above")


def start_nodes(context: LaunchContext) -> list[Action]:
    given = {name: context.launch_configurations[name] for name in ARGUMENTS}
    on = {name for name in ARGUMENTS if given[name].lower() == "true"}
    sources = {"mapper": given["mapper"] != "none", "demo": "demo" in on, "file": given["file"], "fuse": "fuse" in on}
    if sum(map(bool, sources.values())) > 1:
        raise ValueError(f"choose one of {' and '.join(name for name in sources if sources[name])}")
    files = [CONFIG / "defaults.yaml", *CONFIG.glob(f"mappers/{given['mapper']}.yaml")]
    paths = {name: existing(name, given[name]) for name in ("file", "weights", "params_file") if given[name]}
    if "params_file" in paths:
        files.append(paths["params_file"])

    def node(executable: str, remappings: dict[str, str], **explicit: object) -> Node:
        """Later parameters win: the defaults, a mapper's preset, the user's file, the arguments that are not ""."""
        explicit = {**explicit, "use_sim_time": "use_sim_time" in on or ""}
        explicit = {name: value for name, value in explicit.items() if value != ""}
        return Node(
            package=PACKAGE,
            executable=executable,
            namespace=given["namespace"] or None,
            parameters=[*files, explicit] if explicit else files,
            remappings=list(remappings.items()),
            additional_env=large_cloud_profile(),
            output="screen",
            sigterm_timeout="30",  # The parser finishes its cloud first.
            on_exit=end_on_failure,
        )

    usual_topic, frame = MAPPERS[given["mapper"]]
    cloud, nodes = given["cloud"] or usual_topic, []
    if given["mapper"] == "nvblox":
        nodes.append(node("nvblox_cloud", {"blocks": cloud}))
        cloud = "cloud"
    if given["mapper"] == "fast_lio":
        odometry = given["odometry"] or str(Path(cloud).with_name("Odometry"))
        summed = "summed_cloud" if Path(cloud).name == "cloud" else "cloud"  # It must not hear itself.
        topics = {"scans": cloud, "body_scans": f"{cloud}_body", "odom": odometry, "cloud": summed}
        nodes.append(node("scan_cloud", topics))
        cloud = summed
    if given["mapper"] == "rtabmap":
        nodes.append(node("rtabmap_check", {"cloud": cloud}))
    if sources["demo"] or sources["file"]:
        nodes.append(node("play", {"cloud": cloud}, file=given["file"]))
    if sources["fuse"]:
        info = given["camera_info"] or str(Path(given["depth"]).with_name("camera_info"))
        topics = {"cloud": cloud, "depth": given["depth"], "camera_info": info, "odom": given["odometry"] or "odom"}
        nodes.append(node("fuse", topics, use_odometry=bool(given["odometry"]) or "", frame=given["target_frame"]))
        frame = "odom"
    settings = {name: given[name] for name in ("target_frame", "model", "weights")}
    autostart = given["autostart"] and "autostart" in on
    nodes.append(node("scene_parser", {"cloud": cloud}, autostart=autostart, **settings))
    if "rviz" in on:
        arguments = ["-d", str(CONFIG / "pointscene.rviz"), "-f", given["target_frame"] or frame]
        clock = {"use_sim_time": "use_sim_time" in on}
        namespace = given["namespace"] or None
        nodes.append(
            Node(package="rviz2", executable="rviz2", namespace=namespace, arguments=arguments, parameters=[clock])
        )
    return nodes


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description, choices=choices)
        for name, (default, description, choices) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=start_nodes)])
