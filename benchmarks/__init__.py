"""Speed and accuracy, measured beside peers. Run each as `python -m benchmarks.<name>`."""
