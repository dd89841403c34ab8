# The answer to one camera frame.

uint64 run_id            # commands of another run are ignored
int64 exposure_ns        # of the frame; the command is stale once this is too long ago
int64 arrival_steady_ns  # of the frame, to measure latency
float32[9] openings      # in [0, 1], left to right
uint64 steps             # how many Step messages the policy has published
bool idle                # no episode is running
