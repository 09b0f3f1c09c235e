uint32 id
float32 score

# Seen from the room: bottom left, bottom right, top right, top left.
geometry_msgs/Point[4] corners

# Points into the room.
geometry_msgs/Vector3 normal

# The wall on the other face of the same partition, or 0.
uint32 back
