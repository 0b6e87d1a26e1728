"""Each framework feeds an `Evaluator` here, and lends it a model that can be run again."""
