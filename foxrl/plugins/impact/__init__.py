"""Built-in choices for `impact=`."""
