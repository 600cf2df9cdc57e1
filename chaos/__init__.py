"""Every engine and a rollout at work under seeded faults. See docs/contributing/faults.md."""
