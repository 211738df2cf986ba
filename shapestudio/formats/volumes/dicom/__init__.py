"""DICOM images, segmentations and RT structure sets. Call the readers in the helper process."""
