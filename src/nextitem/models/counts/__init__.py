"""Models that count, and the counting that `auto` shares with them."""
