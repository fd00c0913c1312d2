"""What the bot does, a file or folder each. None imports another: `app.py` connects them."""
