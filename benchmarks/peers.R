# Run LinDA and ZicoSeq on every table in a directory: Rscript peers.R DIRECTORY METHOD...
# Each NAME.tsv has samples in rows; the columns "group" and "covariate_*" are metadata, and the rest are proportions.
# NAME.METHOD gets each taxon's q value and sign, and the seconds that the call took.
suppressMessages({
  library(MicrobiomeStat)
  library(GUniFrac)
})
arguments <- commandArgs(trailingOnly = TRUE)

run_linda <- function(features, metadata) {
  formula <- paste("~", paste(colnames(metadata), collapse = " + "))
  result <- linda(features, metadata, formula, feature.dat.type = "proportion", verbose = FALSE)$output$group
  data.frame(taxon = rownames(result), q_value = result$padj, sign = sign(result$log2FoldChange))
}

run_zicoseq <- function(features, metadata) {
  result <- ZicoSeq(metadata, features, "group", feature.dat.type = "proportion", verbose = FALSE)
  signs <- sign(result$coef.list[[1]]["group", ])
  data.frame(taxon = names(result$p.adj.fdr), q_value = result$p.adj.fdr, sign = signs)
}

for (path in list.files(arguments[1], "\\.tsv$", full.names = TRUE)) {
  table <- read.delim(path, check.names = FALSE)
  rownames(table) <- paste0("sample", seq_len(nrow(table)))
  is_metadata <- grepl("^(group|covariate_)", colnames(table))
  features <- t(as.matrix(table[, !is_metadata]))
  for (method in arguments[-1]) {
    set.seed(0)
    run <- list(linda = run_linda, zicoseq = run_zicoseq)[[method]]
    start <- proc.time()[["elapsed"]]
    capture.output(result <- try(suppressWarnings(run(features, table[, is_metadata, drop = FALSE])), silent = TRUE))
    if (inherits(result, "try-error")) next
    result$seconds <- proc.time()[["elapsed"]] - start
    write.table(result, sub("tsv$", method, path), sep = "\t", row.names = FALSE)
  }
}
