heapstress_unit_test(campaign LINK hs_campaign)
