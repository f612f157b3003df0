"""What `Network` needs of PyTorch, which loads only when one is used."""
