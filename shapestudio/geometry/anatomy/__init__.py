"""Points, regions and directions that are set on one corresponded shape and hold for all."""
