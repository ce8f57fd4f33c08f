"""From checked counts to the data of each scale and stratum."""
