"""Holds the simulator to a desk's own orders: `foxrl calibrate`."""
