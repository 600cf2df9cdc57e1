"""One engine for each tool that Sealane drives."""
