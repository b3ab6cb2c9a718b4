"""Two ways to prune groups of phases: CHAMP as published, and gradually to a budget."""
