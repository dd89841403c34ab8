"""MPO and CRR agents, with the policy, learner and recorder nodes."""
