# What one cloud shows, in metres and in header.frame_id. The stamp is the cloud's.
# Ids are unique across objects, walls, rooms, openings and obstacles, and last from cloud to cloud.

std_msgs/Header header
geometry_msgs/Vector3 up
SceneObject[] objects
Wall[] walls
Room[] rooms
Opening[] openings
Obstacle[] obstacles
Change[] changes

# Each storey's floor height along up, lowest first.
float64[] floors

# If the scene is empty or withheld, why. Such a scene does not say that the space is free.
string why_empty

# If the scene may be wrong as a whole, why.
string caution

# The height above which a thing blocks the floor plan.
float64 least_step
