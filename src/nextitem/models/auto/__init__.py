"""The default model: a network proposes a shortlist, and a small ranker that also reads counts reorders it."""
