"""Finding and installing the programs that Sealane drives."""
