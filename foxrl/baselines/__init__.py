"""The plain rules that a policy is compared with."""
