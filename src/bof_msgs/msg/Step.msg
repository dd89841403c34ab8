# One camera frame and the action that led to it: the unit of every dataset.
# Fields run from wide to narrow, so the serialised message has a fixed size and no padding.

uint8 PHASE_RESET=0      # random air bursts
uint8 PHASE_ACTIVE=1     # the policy acts

uint8 END_NONE=0
uint8 END_TIME_LIMIT=1   # the episode ran to its full length
uint8 END_PAUSED=2
uint8 END_STOPPED=3      # emergency stop
uint8 END_FAULT=4
uint8 END_SHUTDOWN=5

uint64 run_id            # one start of the graph; a resumed run has a new one
uint64 sequence          # counts this run id's messages from 0; a jump means that some were lost
int64 exposure_ns        # when the frame was exposed, on the rig's clock
int64 actuation_ns       # when the action reached the valves, on the rig's clock
uint32 episode
uint32 step              # frames since the phase began; step 0 of PHASE_ACTIVE precedes the first action
uint32 policy_version    # updates behind the weights that chose the action
float32[6] position_m    # x, y of orange, purple and green; where last seen, if not seen now
float32[2] goal_m        # 0, 0 in a task without a goal
float32[9] action        # valve openings, left to right
float32 pressure_pa      # supply, absolute
float32 reward           # by the task of the run
float32 latency_s        # from the arrival of the previous frame to this action at the valves
bool[3] seen
uint8 phase
uint8 end
bool gap                 # a frame or a command was missed just before this one
bool exploring           # the action carries exploration noise
uint8 policy_index       # which of the run's policies acts in this episode
