"""Collections of images or point clouds: reading them with their labels, and writing results."""
