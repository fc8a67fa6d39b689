import os

KIT = os.path.abspath(os.path.join(__file__, *[os.pardir] * 4))
"""Inside a dry run, the folder that holds the copy of this package's few modules, and their log."""
