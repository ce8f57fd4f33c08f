# EQ-5D with five levels. Higher is worse.
n_items: 5
categories: [1, 2, 3, 4, 5]
