"""The words of a column's name, however they are joined."""

import re


def words_of(name: str) -> list[str]:
    """`PatientID`, `patient_id` and `Patient Id` all give patient and id."""
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
