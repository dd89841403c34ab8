# A node's limit on a lockstep clock.

uint64 run_id
string node
uint64 steps             # the clock waits while the policy has published this many steps or more
