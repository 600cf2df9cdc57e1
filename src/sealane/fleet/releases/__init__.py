"""The FleetRelease controller: pins inputs, creates Rollouts and renders children."""
