"""The gradient loop, and the fitting of each kind of model."""
