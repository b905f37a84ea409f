"""Sample tables, their study design, and the analysis that public and user cohorts share."""
