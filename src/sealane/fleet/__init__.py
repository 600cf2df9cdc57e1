"""Staged rollouts across clusters: RolloutSequence, FleetRelease and Rollout.

`releases` creates a Rollout when a FleetRelease's inputs change. `sequences` asks the `planner`
what each Rollout does next, and writes one child, an ordinary deployable, for each cluster.
"""
