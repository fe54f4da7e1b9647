"""Objects and C headers for programs that run without Python."""
