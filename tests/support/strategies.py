"""What the property tests draw from."""

from hypothesis import strategies as st

CHARACTERS = st.characters(exclude_categories=["Cs"])
"""Those of `st.text()`, which takes two seconds to find out that UTF-8 can encode just these."""
