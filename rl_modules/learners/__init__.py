"""The base classes that a method's learner extends, and pieces of losses that several methods share."""
