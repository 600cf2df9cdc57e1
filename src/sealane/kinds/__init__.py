"""The deployable kinds, in one folder for each tool. Each has a model, an adapter and an engine."""
