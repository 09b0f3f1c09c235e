# A box around what is in a robot's way and belongs to no object or wall.

uint32 id
geometry_msgs/Point center
geometry_msgs/Vector3 size
geometry_msgs/Quaternion rotation

# The room that holds it, or 0.
uint32 room
