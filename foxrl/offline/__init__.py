"""The transitions that an agent clones: users' files, and recordings of plain policies."""
