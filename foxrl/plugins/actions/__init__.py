"""Built-in choices for `actions=`."""
