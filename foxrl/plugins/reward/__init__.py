"""Built-in choices for `reward=`."""
