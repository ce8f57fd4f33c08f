"""What the joint model's DIF does to comparisons of total scores, and the verdict on each."""
