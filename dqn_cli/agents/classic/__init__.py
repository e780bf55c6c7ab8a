"""Agents with no network: tables, planners and fitted value iteration."""
