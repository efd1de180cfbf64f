"""How good a tokenizer is, measured on text that it was not trained on."""
