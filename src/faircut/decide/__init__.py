"""From a Tally and a goal to the best policy, with its proof."""
