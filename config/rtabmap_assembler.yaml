# For RTAB-Map's own node map_assembler: a whole 3D cloud beside a grid that is set up for navigation.
# See docs/mappers.md.
/**/map_assembler:
  ros__parameters:
    regenerate_local_grids: true
    Grid/3D: "true"
    Grid/Sensor: "1" # Depth images; "0" for a 3D lidar.
    Grid/MaxObstacleHeight: "0" # No limit.
    Grid/CellSize: "0.05"
