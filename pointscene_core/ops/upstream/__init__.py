"""pointnet2_ops and MinkowskiEngine behind our interface: a second oracle and the peer in benchmarks."""
