"""The throwaway git repositories of a dry run, and what an attempt did to them."""
