"""What a run leaves on disk: checkpoints, TensorBoard events, a summary and video."""
