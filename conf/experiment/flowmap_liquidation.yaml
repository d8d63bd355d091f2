# @package _global_
# The flow map on a liquidation whose best cost is known: 0.27134, against 0.385 for TWAP.
defaults:
  - override /task: liquidation
  - override /agent: flowmap
