"""Camera sources, ball detector and calibration."""
