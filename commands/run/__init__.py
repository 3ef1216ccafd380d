"""Running an experiment: building its arms, and making each run within its bounds and its sandbox."""
