# A level polygon on which things can be put.

geometry_msgs/Point[] corners
