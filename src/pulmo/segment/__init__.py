"""From a scan to its lung and lesion masks."""
