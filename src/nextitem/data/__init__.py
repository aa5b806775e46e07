"""Logs, items and the arrays that hold them."""
