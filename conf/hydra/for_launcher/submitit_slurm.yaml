# @package hydra.launcher
timeout_min: 60
max_num_timeout: 20  # times that a job is requeued, each time to go on from its last checkpoint
cpus_per_task: 2
mem_gb: 8
