"""Real clusters on one machine, for check_deployments.py and partition.py."""
