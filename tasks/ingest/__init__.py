"""From the sources to partitions of text cells, with all of a person's rows in one."""
