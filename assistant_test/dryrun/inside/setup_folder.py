SETUP = ""
"""Inside a dry run, the folder that its commands report to. `kit.py` fills this in."""
