"""Point and sparse operators: one interface, and a package of kernels for each back end."""

from pointscene_core.installation import check_pytorch

check_pytorch()
