"""Tables and figures. They read run folders and never train."""
