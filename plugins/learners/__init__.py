"""The learners that fit any task."""
