"""Every decision about a sequence's rollouts, as one pure function: `decide.decide`."""
