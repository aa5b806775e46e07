"""RL-CNGCN: item text through a word graph and capsules, ranked jointly with users' items (Zhou et al.)."""
