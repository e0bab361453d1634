"""What classification and retrieval share: ranking by cosine, and the formats that both come in."""
