"""The triage worklist: its store and queue, web pages, HTTP API and DICOM node."""
