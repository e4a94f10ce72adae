"""The fast half: from features, a bed and a head to a score and its verdict."""
