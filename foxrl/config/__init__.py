"""Turns a composed or stored config into frozen, typed settings. Below this package it is never a dict."""
