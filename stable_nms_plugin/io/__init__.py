"""Readers and writers. `discover.read_dataset` reads any labels, images or video as a `Dataset`."""
