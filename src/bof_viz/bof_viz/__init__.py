"""Reports, live page and rviz markers."""
