"""The web application and its JSON API. It holds no statistics."""
