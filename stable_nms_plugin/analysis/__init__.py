"""From measured frames to advice: comparing settings, tuning, and the verdict."""
