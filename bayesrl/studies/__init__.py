"""Many simulated studies: recovery, planning and calibration."""
