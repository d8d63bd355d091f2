"""Exit statuses other than 0."""

BAD_INPUT = 2
NOT_PASSED = 3  # with strict=true
INTERRUPTED = 130
