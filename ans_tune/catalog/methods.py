"""The regularisers, with their names for a reader. `ans_tune.methods` implements them."""

METHODS = {"none": "No regulariser", "dropout": "Dropout", "ans": "ANS", "depth": "Depth process"}
