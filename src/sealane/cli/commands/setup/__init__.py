"""Commands that install, run and check Sealane itself."""
