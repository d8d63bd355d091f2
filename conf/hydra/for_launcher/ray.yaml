# @package hydra.launcher.ray
init:
  include_dashboard: false
  logging_level: warning
remote:
  num_cpus: 1
  num_gpus: ${foxrl_if_equal:${foxrl_gpus:},0,0,0.5}  # by this machine; set it for a remote cluster
