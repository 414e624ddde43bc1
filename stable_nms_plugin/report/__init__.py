"""Tables, plots, the page and rendered video. All but the video come from `results.json` alone."""
