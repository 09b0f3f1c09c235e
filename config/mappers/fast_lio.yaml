# The map keeps the attitude in which the IMU started, and lidars are often mounted tilted or upside down.
/**/scene_parser:
  ros__parameters:
    up: auto
