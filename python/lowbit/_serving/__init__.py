"""The parts of lowbit.ray_serve that need no Ray."""
