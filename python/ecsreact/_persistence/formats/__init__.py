"""What is stored and sent. Nothing here needs the program's classes."""
