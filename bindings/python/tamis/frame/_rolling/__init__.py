"""What `rolling`, `expanding` and `ewm` give."""
