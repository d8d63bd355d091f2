"""Built-in choices for `task=`."""
