heapstress_subject_library(hs_subject LINK Threads::Threads)
