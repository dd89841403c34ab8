# The pressure transmitter's channel, as the terminal reports it.

uint64 run_id
int64 stamp_ns
int16 value              # 32767 is full scale
uint16 status            # the terminal's status word
float32[9] openings      # of the valves at that time
