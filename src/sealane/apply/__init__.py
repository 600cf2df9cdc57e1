"""The applier: writes, previews and prunes Kubernetes objects on behalf of any kind.

An engine keeps one `context.ApplyCache`. For each run or plan it builds an `ApplyContext` and a
`Desired`, and passes them to `write.Writer`, `preview.Preview` or `prune.Pruner`.
Rendering the objects and storing the inventory are the engine's work.
"""
