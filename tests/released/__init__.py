"""What earlier releases promised and stored. `record.py` adds the files of a release, which never change."""
