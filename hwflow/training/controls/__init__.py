"""What a design must beat to show that its optics do any work."""
