# No settings.
