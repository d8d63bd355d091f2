# @package _global_
preset:
  actions: full
