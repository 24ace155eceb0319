heapstress_unit_test(html LINK hs_html)
