"""CGCD: capsule graph convolution with disentangled factors (Tao et al., 2023)."""
