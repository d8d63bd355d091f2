"""Built-in choices for `selector=`."""
