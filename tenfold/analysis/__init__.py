"""Pure logic that the frontend, the passes and the backend share."""
