"""The machinery behind `Evaluator`: where replies come from, who judges them, and in what order."""
