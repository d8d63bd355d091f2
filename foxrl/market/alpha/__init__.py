"""What is known beside the book: alphas and features, ours and the user's."""
