"""Built-in choices for `controller=`."""
