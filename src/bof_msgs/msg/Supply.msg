# The checked supply pressure. Unlike sensor_msgs/FluidPressure, it names its run.

uint64 run_id
int64 stamp_ns
float32 pressure_pa      # absolute
string fault             # pauses the run
