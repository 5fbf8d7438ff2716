"""GCCs and TDOA mixtures (thesis chapter 4)."""
