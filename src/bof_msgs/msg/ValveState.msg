# What the valves were last told.

uint64 run_id
int64 actuation_ns       # on the rig's clock
int64 exposure_ns        # of the command now in force; 0 if the blade closed the valves by itself
float32 latency_s        # from the arrival of that command's frame to the bus
float32[9] openings
bool stopped             # the emergency stop is latched
string fault             # why the valves are held closed
