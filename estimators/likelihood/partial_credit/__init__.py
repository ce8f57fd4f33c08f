"""The partial credit model's four likelihoods. Each implements `likelihood.protocol`.

`marginal`, `longitudinal` and `mixture` share the category probabilities, the trait integral and
`moments`; they differ in the distribution of the trait. `conditional` eliminates the trait, and
uses `symmetric`.

Two also have a gradient-only kernel for BFGS. In CPU time on 4,478 synthetic people, the mixture's
is about 20 times as fast as summing casewise scores (3 classes, 7 items), and the conditional one
about 15 times as fast as the exact Hessian (20 items, 5% of answers missing).
"""
