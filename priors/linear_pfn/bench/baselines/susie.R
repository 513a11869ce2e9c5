# Serves susie.py. A request is n, d, Z by columns and y, as doubles. A reply is one line.
cat(as.character(packageVersion("susieR")), "\n")
invisible(loadNamespace("susieR"))
input <- file("stdin", "rb")
while (length(size <- readBin(input, "double", 2))) {
  z <- matrix(readBin(input, "double", prod(size)), size[1])
  y <- readBin(input, "double", size[1])
  reply <- tryCatch({
    start <- Sys.time()
    fit <- suppressWarnings(suppressMessages(susieR::susie(z, y, L = 20)))
    seconds <- as.numeric(Sys.time() - start, units = "secs")
    sprintf("%.17g", c(seconds, fit$converged, fit$pip, coef(fit)[-1]))
  }, error = function(e) c("error:", gsub("\\s+", " ", conditionMessage(e))))
  cat(reply, "\n")
  flush(stdout())
}
