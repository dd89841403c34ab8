# What the twin shows to the camera and the pressure transmitter. The policy never reads it.

uint64 run_id
int64 stamp_ns           # the rig's clock
int64 exposure_ns
uint64 tick              # control periods simulated so far
float32[6] position_m
float32[6] velocity_m_s
bool[3] visible
float32 pressure_pa      # absolute
float32[9] openings      # in force during the last period
