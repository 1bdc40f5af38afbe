"""DICOM files to a scan: their frames, the stacks that those form, the choice among them, and the pixels."""


def iso_date(date: str) -> str | None:
    return f"{date[:4]}-{date[4:6]}-{date[6:]}" if len(date) == 8 and date.isdigit() else None


def name_key(patient_name: str) -> str:
    """The same however a system cases and punctuates the name."""
    return "".join(filter(str.isalnum, patient_name.casefold()))
