"""The stage `level`: up, scale, storeys and the ground."""
