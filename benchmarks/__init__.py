"""Speed, as ratios to fastavro in the same run. See docs/performance.md."""
