# Time one expression. Arguments: a folder of columns as doubles, a package, and the expression.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages({
  library(survival)
  library(arguments[2], character.only = TRUE)
  if (arguments[2] == "riskRegression") library(prodlim)
})
paths <- list.files(arguments[1], full.names = TRUE)
d <- as.data.frame(lapply(paths, function(path) readBin(path, "double", file.size(path) / 8)))
names(d) <- basename(paths)

job <- parse(text = arguments[3])
times <- c()
while (sum(times) < 1 && length(times) < 200) {
  began <- Sys.time()
  answer <- eval(job)
  times <- c(times, as.numeric(Sys.time() - began, units = "secs"))
}
cat(median(times), format(answer, digits = 17), "\n")
