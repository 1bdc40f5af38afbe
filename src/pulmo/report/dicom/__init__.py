"""An analysis as DICOM objects that file beside its source series: SEG, SR, secondary captures and a PDF."""
