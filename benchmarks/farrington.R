# The improved Farrington method's alarms: farrington.R COUNTS.csv WEEKS ALARMS.csv
# COUNTS has a column for each series, of which the last WEEKS rows are judged.
suppressPackageStartupMessages(library(surveillance))
arguments <- commandArgs(trailingOnly = TRUE)
counts <- as.matrix(read.csv(arguments[1]))
judged <- tail(seq_len(nrow(counts)), as.integer(arguments[2]))
control <- list(
  range = judged, b = 5, w = 3, noPeriods = 10, pastWeeksNotIncluded = 26, reweight = TRUE,
  weightsThreshold = 2.58, pThresholdTrend = 1, thresholdMethod = "nbPlugin", alpha = 0.005
)
found <- suppressWarnings(farringtonFlexible(sts(counts, frequency = 52), control))
write.csv(alarms(found) * 1, arguments[3], row.names = FALSE)
