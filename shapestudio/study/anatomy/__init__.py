"""What the user marks once and holds for every subject: landmarks, a region of interest, an anatomical frame."""
