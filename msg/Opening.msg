# A hole in a wall.

uint32 id

# doorway if it reaches the floor, else window.
string kind
float32 score

# They run as those of its first wall.
geometry_msgs/Point[4] corners

# The ids of the walls that it goes through, and of the one or two rooms that it joins.
uint32[] walls
uint32[] rooms

# The points show floor through it, and nothing in the way.
bool passable

# Its door or window, or 0.
uint32 object
