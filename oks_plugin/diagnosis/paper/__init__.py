"""The analysis of Ronchi and Perona (2017): what each of their corrections wins."""
