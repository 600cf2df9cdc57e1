"""The RolloutSequence controller: assigns clusters to stages and advances Rollouts."""
