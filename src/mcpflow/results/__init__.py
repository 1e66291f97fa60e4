"""Result records, their metrics and their storage."""
