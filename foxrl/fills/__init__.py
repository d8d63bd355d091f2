"""When a resting order fills: by a queue model, or by a chance that is fitted to one."""
