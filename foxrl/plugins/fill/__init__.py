"""Built-in choices for `fill=`."""
