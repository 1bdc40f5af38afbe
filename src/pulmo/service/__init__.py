"""Long-running work: batch runs, the server and the DICOM node."""
