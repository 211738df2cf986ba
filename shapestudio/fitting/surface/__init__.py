"""A coupled model fitted to a surface or a silhouette."""
