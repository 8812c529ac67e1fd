"""The interface of a detector, and the built-in ones."""
