# @package hydra.launcher
n_jobs: ${foxrl_workers:}  # two for each GPU, or else one for each core
batch_size: 1              # so that a slow job holds up no other
