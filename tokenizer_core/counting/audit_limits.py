"""What the audit calls rare and narrow, as numbers and in words. Nothing here loads a kernel."""

RARE_USES, RARE = 2, "at most twice"
FEW_DOCUMENTS, NARROW = 3, "at most three distinct documents"
