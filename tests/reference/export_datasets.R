# Write the bundled data. Run from the root of the project: Rscript tests/reference/export_datasets.R
library(survival)

frames <- list(
  lung = transform(lung, status = status - 1), veteran = veteran, rotterdam = rotterdam, gbsg = gbsg,
  mgus2 = mgus2
)
for (name in names(frames)) {
  frame <- frames[[name]]
  names(frame) <- gsub(".", "_", names(frame), fixed = TRUE)
  path <- file.path("survframe", "datasets", paste0(name, ".csv"))
  write.csv(frame, path, row.names = FALSE, na = "", quote = FALSE)
}
