"""One run's progress, summary and HTML page. They read a folder, and never train."""
