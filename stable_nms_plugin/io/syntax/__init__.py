"""The rows, entries and shapes that the labels and the results of one format have in common."""
