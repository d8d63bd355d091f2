# @package _global_
defaults:
  - desk
