"""What subword trainers share: the weighted words, the alphabet and the pair engine."""
