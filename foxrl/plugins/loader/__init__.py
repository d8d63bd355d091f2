"""Built-in choices for `loader=`."""
