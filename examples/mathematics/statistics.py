import statistics

answer = statistics.stdev([4, 9, 11, 12, 17, 19])
