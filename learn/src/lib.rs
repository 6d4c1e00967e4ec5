//! Fitting classifiers at one site or from sums over many.
