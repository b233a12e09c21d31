"""Many runs: sweeps, the papers' tables and figures, and their records."""
