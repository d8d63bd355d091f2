# @package _global_
# The flow map learns to walk to a goal from an expert that never arrives. The best return is -4.031.
defaults:
  - override /task: goal
  - override /agent: flowmap
