# @package _global_
preset:
  actions: quotes
