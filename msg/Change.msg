# An object that has changed since the previous scene.

uint32 id

# appeared, vanished or moved.
string change
