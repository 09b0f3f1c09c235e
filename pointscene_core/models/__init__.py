"""The networks, and how they are loaded and run."""

from pointscene_core.installation import check_pytorch

check_pytorch()
