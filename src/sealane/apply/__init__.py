"""The applier: writes, previews and prunes Kubernetes objects on behalf of any kind.

A kind renders its objects into a `context.Desired`, and subclasses `engine.ApplyEngine`,
`run.ApplyRun` and `plan.ApplyPlan`. Those drive `write.Writer`, `preview.Preview` and
`prune.Pruner`, which asks `holdings.Holdings` what a deletion would lose.
"""
