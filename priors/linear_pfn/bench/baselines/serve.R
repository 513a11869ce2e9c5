# Serves r.py. A request is n, d, a matrix by columns and y, as doubles. A reply is one line.
package <- commandArgs(TRUE)
cat(as.character(packageVersion(package)), "\n")
invisible(loadNamespace(package))

answer <- list(
  susieR = function(z, y) {
    start <- Sys.time()
    fit <- susieR::susie(z, y, L = 20)
    c(as.numeric(Sys.time() - start, units = "secs"), fit$converged, fit$pip, coef(fit)[-1])
  },
  # Each pair's p-value when it alone joins the smooth main effects, at their REML smoothing.
  mgcv = function(x, y) {
    data <- data.frame(x, y = y)
    values <- sapply(data, function(column) length(unique(column)))[seq_len(ncol(x))]
    size <- pmin(values, 10, nrow(x) %/% (2 * ncol(x)) + 1)
    smooths <- sprintf("s(%s, k = %d, bs = 'cr')", names(values), size)
    formula <- reformulate(ifelse(size > 2, smooths, names(values)), "y")
    fit <- mgcv::bam(formula, data = data, method = "fREML")
    z <- model.matrix(fit)
    apply(combn(ncol(x), 2), 2, function(pair) {
      product <- x[, pair[1]] * x[, pair[2]]
      left <- product - z %*% (fit$Vp %*% crossprod(z, product)) / fit$sig2
      precision <- sum(left * product)
      if (precision < 1e-8 * nrow(x)) return(1)
      errors <- y - fitted(fit) - left * sum(left * y) / precision
      freedom <- fit$df.residual - 1
      2 * pt(-abs(sum(left * y)) / sqrt(precision * sum(errors^2) / freedom), freedom)
    })
  }
)[[package]]

input <- file("stdin", "rb")
while (length(size <- readBin(input, "double", 2))) {
  matrix <- matrix(readBin(input, "double", prod(size)), size[1])
  y <- readBin(input, "double", size[1])
  reply <- tryCatch(
    sprintf("%.17g", suppressWarnings(suppressMessages(answer(matrix, y)))),
    error = function(e) c("error:", gsub("\\s+", " ", conditionMessage(e)))
  )
  cat(reply, "\n")
  flush(stdout())
}
