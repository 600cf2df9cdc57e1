"""Settings, and the wiring of controllers into a process."""
