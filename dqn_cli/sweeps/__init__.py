"""Many runs from one command: what they are, where they go, and who starts them."""
