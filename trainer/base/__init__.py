"""What every layer shares: errors, seeding, users' code, and MXNet's set-up and quirks."""
