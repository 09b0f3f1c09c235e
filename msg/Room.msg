uint32 id

# 0 is the lowest.
uint32 storey

# Polygons, anticlockwise seen from above.
geometry_msgs/Point[] floor
geometry_msgs/Point[] ceiling

# The ids of its walls.
uint32[] walls

# bedroom, living_room, kitchen, bathroom, office, meeting_room, corridor or other.
string kind
