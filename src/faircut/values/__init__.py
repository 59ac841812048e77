"""These rules turn cells into numbers, groups, outcomes and dates."""
