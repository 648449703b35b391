"""Solvers: Cholesky for all prefixes, EigenPro, linear smoothers and gradient descent."""
