import os

# Test workers already fill the cores, and BLAS threads that wait by spinning would starve them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

os.environ.setdefault("MPLBACKEND", "agg")
