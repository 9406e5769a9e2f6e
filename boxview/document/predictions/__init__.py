"""A model's predictions, laid beside a Document's labels."""
