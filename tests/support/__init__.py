"""What the fixtures in `conftest.py` are made of, and builders that several test folders share."""
