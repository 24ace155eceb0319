# What five of OpenJDK's GC tests check, for any allocator.
keys = g1 parallel events logs
groups = TEST.groups
