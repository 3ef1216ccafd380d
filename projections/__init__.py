"""Pure functions from events to answers. No clock, network, process or unseeded randomness."""
