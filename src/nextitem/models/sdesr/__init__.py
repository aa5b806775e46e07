"""SDESR: items along the direction from a short-term demand to long-term preferences (Hu, 2021)."""
