"""Each module measures Sealane against a baseline, in one run."""
