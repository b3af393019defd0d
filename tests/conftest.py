"""Its presence puts tests/ on pytest's import path, so that any suite can import `support`."""
