"""How the work is cut up and where its memory comes from. No equation depends on anything here."""
