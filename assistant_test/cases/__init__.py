"""cases.md: reading its tables, and editing them without touching anything else."""
