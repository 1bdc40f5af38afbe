"""DICOM files to a scan: their frames, the stacks that those form, the choice among them, and the pixels."""
