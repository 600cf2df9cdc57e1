"""The shared and fleet models, CRD generation, and the typed view of status. No I/O."""
