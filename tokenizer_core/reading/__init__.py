"""Files to documents: finding them, cutting them into chunks and parsing them."""
