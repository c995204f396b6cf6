"""Learns the restoration from people whose ears were scanned and whose HRTFs were measured.

listeners    an ear on the smooth head, scored against its measurement
inversion    the least change of an ear's hidden skin that explains its measurement
landscapes   an ear's score near one shape, as a cheap formula
flaws        what scanners do to an ear
training     the network, fitted to the landscapes of flawed ears
rounds       all of it in order, with cross-validation
"""
