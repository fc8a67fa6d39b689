"""Small operations on text: quoting it safely, and finding links and patterns in it."""
