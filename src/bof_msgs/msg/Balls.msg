# The balls in one camera frame: orange, purple, green.

uint64 run_id
int64 exposure_ns        # when the frame was exposed, on the rig's clock
int64 arrival_steady_ns  # when it reached the camera node, on the host's monotonic clock
float32[6] position_m    # x, y in the box frame; NaN if not seen
float32[6] pixel         # u, v in the full frame, from the centre of the top-left pixel; NaN if not seen
bool[3] seen
string fault             # why these positions cannot be trusted; pauses the run
