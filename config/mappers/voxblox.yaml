# tsdf_pointcloud holds every observed voxel, free space included, with its signed distance as the intensity.
/**/scene_parser:
  ros__parameters:
    distance_field: intensity
