# The rare paths of a collector, after the workloads of HotSpot's stress tests. Each test is bounded by
# iterations, so -stressIterationsFactor scales the whole suite.
keys = stress marking remset humongous metaspace exhaustion parallel
groups = TEST.groups
timeout.default.seconds = 600
