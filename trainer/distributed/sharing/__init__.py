"""Sharing a machine's cores with other runs, and with other programs."""
