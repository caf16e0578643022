"""Drawing. Results describe a picture as plain data (`panel`), and `render` draws it with matplotlib."""
