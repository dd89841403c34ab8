# The run's settings, task, rig, calibration and versions.

uint64 run_id
string json              # the content of the run's settings.json
