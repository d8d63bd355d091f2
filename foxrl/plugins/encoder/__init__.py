"""Built-in choices for `encoder=`."""
