"""Eighteen tasks for a default that needs no tuning. docs/performance.md has the method."""
