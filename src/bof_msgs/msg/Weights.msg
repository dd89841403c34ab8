# The learner's newest policy.

uint64 run_id
uint64 steps             # how many of this run id's Step messages the learner had taken
uint8[] policy           # the content of a policy file (safetensors)
