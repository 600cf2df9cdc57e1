"""The planner: one pure function, `decide.decide`, that advances all of a sequence's rollouts."""
