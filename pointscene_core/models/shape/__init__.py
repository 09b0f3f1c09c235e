"""The shape model: a class-conditional BSP-Net VAE and its meshing."""
