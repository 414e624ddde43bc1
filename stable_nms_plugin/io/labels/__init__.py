"""Readers of labelled data sets, with one module for each format."""
