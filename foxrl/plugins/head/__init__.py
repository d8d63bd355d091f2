"""Built-in choices for `head=`."""
