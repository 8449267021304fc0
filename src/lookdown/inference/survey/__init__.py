"""Detection in many scenes: finding the files, joining neighbours, resuming, and sharing out the work."""
