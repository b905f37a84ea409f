# Truncated SVD of the link matrix, in base R. Its rank is selected on a validation set of a fifth of the training links.
#   Rscript svd.R SPLITS SCORES
arguments <- commandArgs(trailingOnly = TRUE)
splits_directory <- arguments[1]
scores_directory <- arguments[2]
dir.create(scores_directory)
set.seed(1)

# Return the rank-k approximation of the matrix whose SVD is `decomposition`.
reconstruct_matrix <- function(decomposition, k) {
  components <- seq_len(min(k, length(decomposition$d)))
  u <- decomposition$u[, components, drop = FALSE]
  v <- decomposition$v[, components, drop = FALSE]
  u %*% (decomposition$d[components] * t(v))
}

for (fold in list.files(splits_directory, "^fold-")) {
  read_table <- function(name) read.delim(file.path(splits_directory, fold, name), encoding = "UTF-8")
  train <- read_table("train.tsv")
  diseases <- read_table("diseases.tsv")$disease
  microbes <- read_table("microbes.tsv")$microbe
  queries <- read_table("queries.tsv")
  links <- matrix(0, length(diseases), length(microbes), dimnames = list(diseases, microbes))
  links[cbind(train$disease, train$microbe)] <- 1

  validation_mask <- links == 1 & runif(length(links)) < 0.2
  inner_decomposition <- svd(links - validation_mask)
  candidate_ranks <- c(1, 2, 4, 8, 16, 32)
  losses <- sapply(candidate_ranks, function(k) {
    scores <- ifelse(links - validation_mask == 1, -Inf, reconstruct_matrix(inner_decomposition, k))
    sum(log(t(apply(-scores, 1, rank))[validation_mask]))
  })

  scores <- zapsmall(reconstruct_matrix(svd(links), candidate_ranks[which.min(losses)]), 12)
  scores <- scores[match(queries$disease, diseases), , drop = FALSE]
  dimnames(scores) <- list(queries$query, microbes)
  write.csv(scores, file.path(scores_directory, paste0(fold, ".csv")), fileEncoding = "UTF-8")
}
