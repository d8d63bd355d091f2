import os

# The tests run side by side, one on each core. Idle threads of BLAS would spin on the other cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
