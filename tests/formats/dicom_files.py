"""Synthetic DICOM files, written with pydicom."""

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

STUDY = "1.2.826.0.1.3680043.8.498.1"


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def save(path, kind, modality, series=1, **attributes):
    dataset = item(SOPClassUID=kind, SOPInstanceUID=uid.generate_uid(), Modality=modality, PatientID="synthetic")
    dataset.update({"StudyInstanceUID": STUDY, "FrameOfReferenceUID": f"{STUDY}.0", "SeriesNumber": series})
    dataset.update({"SeriesInstanceUID": f"{STUDY}.{series}", **attributes})
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def texts(numbers, digits=6):
    return [f"{number:.{digits}f}" for number in np.ravel(numbers)]


def _pixels(values):
    """``values`` are indexed x, y and perhaps z."""
    form = {"Columns": values.shape[0], "Rows": values.shape[1], "SamplesPerPixel": 1, "PixelRepresentation": 1}
    bits = {"BitsAllocated": 16, "BitsStored": 16, "HighBit": 15, "PhotometricInterpretation": "MONOCHROME2"}
    return form | bits | {"PixelData": values.T.astype("<i2").tobytes()}


def _orientation(volume):
    return {"ImageOrientationPatient": texts((volume.matrix[:3, :2] / volume.spacing[:2]).T)}


def _measures(volume):
    return {"PixelSpacing": texts(volume.spacing[1::-1]), "SliceThickness": 1}


def save_series(folder, volume, series=1, places=None, **attributes):
    """A file for each slice, named out of order. ``places`` are the slices' indices along z."""
    places = range(volume.values.shape[2]) if places is None else places
    return [
        save(
            folder / f"{series}_{number * 7 % 11}_{number}.dcm",
            uid.CTImageStorage,
            "CT",
            series,
            ImagePositionPatient=texts(volume.to_world([0, 0, place])),
            **_pixels(volume.values[..., number]) | _orientation(volume) | _measures(volume) | attributes,
        )
        for number, place in enumerate(places)
    ]


def save_frames(path, volume, places, slopes=None, digits=6):
    """One enhanced MR file, whose frames lie at ``places`` along z."""
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=texts(volume.to_world([0, 0, place]), digits))],
            PixelValueTransformationSequence=[item(RescaleSlope=slope, RescaleIntercept=0, RescaleType="US")],
        )
        for place, slope in zip(places, slopes or [1] * len(places), strict=True)
    ]
    shared = item(
        PlaneOrientationSequence=[item(**_orientation(volume))], PixelMeasuresSequence=[item(**_measures(volume))]
    )
    groups = {"PerFrameFunctionalGroupsSequence": frames, "SharedFunctionalGroupsSequence": [shared]}
    return save(path, uid.EnhancedMRImageStorage, "MR", NumberOfFrames=len(frames), **groups, **_pixels(volume.values))


def save_structure_set(path, regions):
    """``regions`` maps each name to its contours (n, 3). One of a single point is a marker."""

    def contour(points):
        kind = "CLOSED_PLANAR" if len(points) > 1 else "POINT"
        return item(ContourGeometricType=kind, NumberOfContourPoints=len(points), ContourData=texts(points, 2))

    numbered = list(enumerate(regions.items()))
    return save(
        path,
        uid.RTStructureSetStorage,
        "RTSTRUCT",
        99,
        StructureSetROISequence=[item(ROINumber=n, ROIName=name) for n, (name, _) in numbered],
        ROIContourSequence=[
            item(ReferencedROINumber=n, ROIDisplayColor=[255, 0, 51], ContourSequence=list(map(contour, contours)))
            for n, (_, contours) in numbered[::-1]
        ],
        RTROIObservationsSequence=[item(ObservationNumber=n, ReferencedROINumber=n) for n, _ in numbered],
    )
