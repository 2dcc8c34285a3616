"""`signoff doctor`: tries a set-up, and says what to mend."""
