# What one cloud shows, in metres and in header.frame_id. The stamp is the cloud's.
# Ids are unique across objects, walls and rooms, and last from cloud to cloud.

std_msgs/Header header
geometry_msgs/Vector3 up
SceneObject[] objects
Wall[] walls
Room[] rooms
