"""One small detector per kind of defect, then diagnosis."""
