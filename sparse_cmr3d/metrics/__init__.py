"""Average precision and counting errors."""
