"""Network parts with no model's name on them."""
