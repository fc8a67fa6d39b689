"""Cases from what people already have: other tools' files, and their own transcripts."""
