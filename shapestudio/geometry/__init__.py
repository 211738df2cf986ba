"""Operations on points, meshes and volumes."""
