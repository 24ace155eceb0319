# A first look at an allocator, in a few seconds.
keys = parallel
