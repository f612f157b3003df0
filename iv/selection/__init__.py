"""The choice of terms, penalties and weight matrix, before a game between sieves."""
