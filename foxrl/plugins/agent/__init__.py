"""Built-in choices for `agent=`."""
