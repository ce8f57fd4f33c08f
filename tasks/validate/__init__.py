"""From partitions of text to checked counts, and the verdict on the extract."""
