defaults:
  - desk
