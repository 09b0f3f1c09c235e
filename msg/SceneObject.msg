# A box around a whole object, unseen parts too. Its own +x is the front and +z the top.

uint32 id
string label
float32 score
geometry_msgs/Point center
geometry_msgs/Vector3 size
geometry_msgs/Quaternion rotation

# The wall that holds a door or window, or 0.
uint32 wall

# The mesh in the box's own frame, empty if there is none: x, y, z for each vertex, three vertex indices for each face.
float32[] vertices
uint32[] faces

# The convex solids whose union the mesh is: x, y, z for each vertex, and how many of those vertices each solid has.
float32[] convex_vertices
uint32[] convex_sizes

# The room that holds it, and the object that it stands on; or 0.
uint32 room
uint32 on

Surface[] surfaces
