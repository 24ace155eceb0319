heapstress_add_subfolders()
