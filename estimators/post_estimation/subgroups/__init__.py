"""Who is in the tree's leaves and the mixture's classes, and whether the two methods agree."""
