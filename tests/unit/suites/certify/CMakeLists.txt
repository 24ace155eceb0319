heapstress_unit_test(certify LINK hs_certify)
