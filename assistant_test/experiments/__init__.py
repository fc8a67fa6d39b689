"""`compare`, `explain --prove` and `improve`: they try variants, and save nothing."""
