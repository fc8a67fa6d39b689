"""Questions about saved results and the set-up: assess, explain, doctor, and stats."""
