# The nodes' parameters. To change some, copy those lines to a file of your own and pass params_file:=FILE.
# docs/ros.md, docs/mappers.md and `ros2 param describe` say what each means.
/**/scene_parser:
  ros__parameters:
    model: both
    device: auto
    ops: auto
    weights: ""
    memory: ""
    autostart: true
    # min_score: 0.5  # Left unset, it is the library's, which was chosen for the shipped weights.
    up: z
    units: m
    distance_field: ""
    target_frame: ""
    tf_timeout: 1.0
    storey: -1
    robot_frame: base_link
    robot_height: 1.6
    step_height: 0.03
    max_slope: 10.0
    resolution: 0.05
    stale_after: 10.0
    refine_after: 3.0

/**/fuse:
  ros__parameters:
    frame: odom
    use_odometry: false
    voxel_size: 0.03
    max_depth: 5.0
    max_memory: 256
    publish_period: 1.0
    pose_timeout: 0.5

/**/nvblox_cloud:
  ros__parameters:
    layer: mesh
    publish_period: 1.0

/**/scan_cloud:
  ros__parameters:
    voxel_size: 0.04
    max_points: 2000000
    publish_period: 1.0

/**/play:
  ros__parameters:
    file: ""
    seed: 0
    frame: map
    up: auto
    units: m
    distance_field: ""
    topic: ""
    period: 0.0
