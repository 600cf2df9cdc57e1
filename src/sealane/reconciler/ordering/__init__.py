"""The order in which deployables are applied and destroyed."""
