"""The keyless backend: a router that ranks the catalog, and adapters that fetch facts."""
