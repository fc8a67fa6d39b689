"""Our own tool loop on the Messages API, with the tool names that skills are written for."""
