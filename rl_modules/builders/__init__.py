"""What a method is, where methods are found, and the helpers that build a method's plan."""
