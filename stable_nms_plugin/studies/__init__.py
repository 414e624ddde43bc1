"""Run a detector over sequences under several settings, store the work, and sum it up."""
