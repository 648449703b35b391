"""Neural networks as procedures (Section 4.2 and Appendix C of the paper).

`learners` pair a model with a recipe, and `network` hands the pair to `solvers.sgd_loop`.
"""
